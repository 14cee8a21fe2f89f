/* Limits the nesting depth of a track's slices. Nesting is inferred from times, as in a viewer. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct nested_slice {
	const void *row; /* opaque to this module */
	int64_t track[3]; /* equal for the slices of one track */
	int64_t start_ns, length_ns;
	bool is_dropped; /* too deep */
	bool is_cut; /* on the last level, with slices inside it: a marker replaces it */
};

/* Sets the flags, which start false. Of two slices with equal times, the first is the outer. */
void nesting_limit(GArray *slices, guint depth_max);
