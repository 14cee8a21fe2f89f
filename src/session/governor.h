/* The governor: enforces --max-overhead by dividing the sampling rate by a power of two. */
#pragma once

#include "pipeline/pipeline.h"

/* Set `limit_percent`, and zero the rest. */
struct governor {
	double limit_percent; /* of one CPU; 0 for none */
	unsigned int halvings;
	uint64_t since_ns, spent_ns;
};

/* Call it on every pass of the loop. It measures the cost and adjusts the rate once a second. */
void governor_step(struct governor *governor, struct pipeline *pipeline);

/* Removes the governor's notes from the recording, since they apply to one period only. */
void governor_drop_notes(struct recording *recording);
