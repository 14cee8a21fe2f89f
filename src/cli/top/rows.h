/* The rows of `transect top`. They are copies, so they outlive the recording they came from. */
#pragma once

#include "cli/top/row.h"
#include "recording/recording.h"

#define TOP_LINE_HEADER " SELF%  TOTAL%  OWN LINE -> WHAT IT CALLS"
#define TOP_FUNCTION_HEADER " SELF%  TOTAL%  KIND    FUNCTION"
#define TOP_THREAD_HEADER "  CPU%      PID      TID  THREAD           MOSTLY IN"

struct top_rows {
	GArray *lines; /* of own code */
	GArray *functions[VIEW_KINDS];
	GArray *threads,
		*own_threads; /* with the function or the own line that each is mostly in */
	char *kinds; /* the time by kind of code, in one line */
};

struct top_rows top_rows_new(const struct recording *recording, uint64_t span_ns, int columns);
void top_rows_clear(struct top_rows *rows);

/*
 * Sorts `rows` (may be NULL). The new array has the lines of those that match `filter`, in any
 * case, until there are `wanted`. The rows that it looks at get their source from `recording`.
 */
GPtrArray *top_rows_list(GArray *rows, enum top_order order, const char *filter,
			 const struct recording *recording, int64_t wanted);
