/* Keeps what capture costs within a limit, by taking only one sample in so many. */
#pragma once

#include "pipeline/pipeline.h"

/* All zero but the first is a new one. */
struct governor {
	double limit_percent; /* of one CPU; 0 for none */
	unsigned int halvings;
	uint64_t since_ns, spent_ns;
};

/* Call it often. */
void governor_step(struct governor *governor, struct pipeline *pipeline);

/* What it has noted holds for one period. */
void governor_drop_notes(struct recording *recording);
