/*
 * What changed between two profiles, by own function with the library code beneath it. Functions
 * are matched, and lines are not, since they move from version to version.
 */
#pragma once

#include "format/summary_tables/place.h"
#include "recording/transform/comparison.h"

struct own_change {
	struct change change;
	const struct frame *function;
	/* Set if the row is all of a package's stacks that have no own code. */
	const char *package;

	/* The call and the line that changed most in the same direction, as of `side`. */
	const struct frame *callee; /* may be NULL */
	struct frame_location location;
	enum side side;
};

/*
 * A new array of struct own_change, of the changes that are neither noise nor tiny, the greatest
 * first. In a view other than `own`, its rows are that view's innermost functions.
 */
GArray *own_changes_new(const struct comparison *comparison, enum view_frames frames,
			place_source *source_of);
