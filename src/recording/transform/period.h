/* Cuts a recording that goes on growing into periods, so that it stays small. */
#pragma once

#include "recording/transform/compaction.h"

/*
 * Moves all but frames and stacks into a new recording, which the caller frees, and whose times
 * count from `from_ns`. `earlier_weights` holds the weights of the earlier periods, and is updated.
 * A compaction should follow.
 */
struct recording *period_cut(struct recording *recording, uint64_t from_ns,
			     GArray *earlier_weights);
