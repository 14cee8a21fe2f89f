/* The rows of `transect top`. They are copies, so they outlive the recording they came from. */
#pragma once

#include "recording/recording.h"

#define TOP_FUNCTION_HEADER " SELF%  TOTAL%  KIND    FUNCTION"
#define TOP_THREAD_HEADER "  CPU%      PID      TID  THREAD           MOSTLY IN"

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL,
	TOP_BY_NAME,
	TOP_ORDERS,
};

struct top_rows {
	GArray *functions[VIEW_KINDS];
	GArray *threads;
};

struct top_rows top_rows_new(const struct recording *recording, uint64_t span_ns);
void top_rows_clear(struct top_rows *rows);

/* Sorts `rows` (may be NULL). The new array borrows the lines matching `filter`, ignoring case. */
GPtrArray *top_rows_list(GArray *rows, enum top_order order, const char *filter);
