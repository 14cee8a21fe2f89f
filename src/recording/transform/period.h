/* Cuts a recording that goes on growing into periods, so that it stays small. */
#pragma once

#include "recording/transform/compaction.h"

/*
 * Moves all but frames and stacks into a new recording, whose times count from `from_ns`.
 * `earlier_weights` has those of the periods before, and is brought up to date. A compaction
 * should follow.
 */
struct recording *period_cut(struct recording *recording, uint64_t from_ns,
			     GArray *earlier_weights);
