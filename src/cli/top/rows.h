/* The rows of transect top, which outlive the samples that they were made from. */
#pragma once

#include "recording/recording.h"

#define STANDINGS_FUNCTION_HEAD " SELF%  TOTAL%  KIND    FUNCTION"
#define STANDINGS_THREAD_HEAD "  CPU%      PID      TID  THREAD           MOSTLY IN"

enum standing_order {
	STANDINGS_BY_SELF,
	STANDINGS_BY_TOTAL,
	STANDINGS_BY_NAME,
	STANDINGS_ORDERS,
};

struct standings {
	GArray *functions[VIEW_KINDS];
	GArray *threads;
};

struct standings standings_new(const struct recording *recording, uint64_t span_ns);
void standings_clear(struct standings *standings);

/* The lines of the rows, which may be NULL, that hold `filter` in any case. The caller frees only
 * the array. */
GPtrArray *standings_list(GArray *rows, enum standing_order order, const char *filter);
