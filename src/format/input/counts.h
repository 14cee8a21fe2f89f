/* Parses the counts of folded stacks, which may be fractional, into a recording's integers. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

struct folded_line {
	char *stack;
	uint64_t count;
	double fraction; /* the fractional part, in [0, 1) */
};

enum count_form {
	COUNT_INVALID,
	COUNT_WHOLE, /* "12" */
	COUNT_DECIMAL, /* "1.5", "12.", "2e-3" */
	COUNT_MAYBE_GROUPED, /* "1.500", which is 1500 in some locales */
	COUNT_FORMS,
};

/* Sets the line's count and fraction. A huge count saturates above RECORDING_COUNT_MAX. */
enum count_form counts_parse(const char *text, struct folded_line *line);

/*
 * Rounds the counts in an array of struct folded_line, preserving their total, and says how in the
 * recording's notes. It may reorder the lines and change the unit to millionths, and fails if the
 * total is too large for that unit. `batch` may be NULL.
 */
bool counts_round(GArray *lines, struct recording *recording, struct import_batch *batch,
		  GError **error);
