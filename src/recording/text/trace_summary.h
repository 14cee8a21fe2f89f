/* A trace's totals in words. */
#pragma once

#include "recording/recording.h"

/* "21,891 calls, 12 collections": one figure for each thing that is traced. The caller frees it. */
char *trace_describe_counts(const struct recording *recording);
/* The same for scripts: "21891 calls". */
char *trace_describe_counts_in_digits(const struct recording *recording);

/* Adds a note if any calls were unfinished, for the outputs that cannot mark them. */
void trace_note_unfinished(struct recording *recording);
