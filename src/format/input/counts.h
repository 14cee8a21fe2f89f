/* The counts of folded stacks. They may have fractions, while those of a recording are whole. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

struct folded_line {
	char *stack;
	uint64_t count;
	double fraction; /* to be added; from 0 up to 1 */
};

enum count_form {
	COUNT_INVALID,
	COUNT_WHOLE, /* "12" */
	COUNT_DECIMAL, /* "1.5", "12.", "2e-3" */
	COUNT_MAYBE_GROUPED, /* "1.500", which is 1500 in some locales */
	COUNT_FORMS,
};

/* Sets the line's count and fraction. A count that is too large comes out above any limit. */
enum count_form counts_parse(const char *text, struct folded_line *line);

/*
 * Makes the counts of an array of struct folded_line whole, keeping their total, and says how in
 * the recording's notes. It may reorder the lines, and change the recording's unit. `batch` may be
 * NULL.
 */
bool counts_make_whole(GArray *lines, struct recording *recording, struct import_batch *batch,
		       GError **error);
