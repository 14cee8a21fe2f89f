/* Limits how deeply the slices of a track nest, going by their times as a viewer does. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum slice_fate {
	SLICE_KEPT,
	SLICE_CUT, /* at the last level, with others inside: a marker takes its place */
	SLICE_DROPPED,
};

struct nested_slice {
	const void *row; /* the caller's */
	int64_t track[3]; /* equal for the slices of one track */
	int64_t start_ns, length_ns;
	enum slice_fate fate;
};

/* Sets each slice's fate. Of two with the same times, the earlier in the array is the outer one. */
void nesting_limit(GArray *slices, guint depth_max);
