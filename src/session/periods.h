/* Continuous mode: cuts a capture's recording into periods, on a fixed schedule. */
#pragma once

#include "pipeline/pipeline.h"

struct periods {
	uint64_t every_ns; /* 0 for none */

	/* Private, and zero at first. */
	uint64_t count_due, from_ns;
	GArray *weights; /* of the periods so far */
};

struct period {
	struct recording *recording; /* the caller frees it */
	uint64_t unix_ns; /* its scheduled start, which is unique to the period */
};

void periods_clear(struct periods *periods);

/* When the current period ends, from the start of capture. UINT64_MAX without periods. */
uint64_t periods_end_ns(const struct periods *periods);

/* Ends a period of a running capture, and frees what only that period needed. */
struct period periods_cut(struct periods *periods, struct pipeline *pipeline);
/* Takes the last period, once the capture has ended. */
struct period periods_cut_last(struct periods *periods, struct recording *recording);
