/* Each thread's stacks in time order, for viewers with a time axis (speedscope, Perfetto). */
#pragma once

#include "format/output/tree.h"
#include "recording/transform/sums.h"

struct tracks {
	const struct recording *recording;
	struct tree *tree;
	struct sums_grouping grouping;
	/*
	 * Of struct sample, whose `stack` is a node of the tree; sorted by thread, then time. Order
	 * within a time slice is not recorded, so there they follow the flame graph's order.
	 */
	GArray *entries;
};

/* Time is made coarser, and then threads are merged, if there would be over `limit` entries. */
struct tracks tracks_new(const struct view *view, const struct recording *recording, guint limit);
void tracks_clear(struct tracks *tracks);

/* The index after the last entry of the track that contains entry `first`. */
guint tracks_end_of(const struct tracks *tracks, guint first);

/* Whether any of these entries has a waker. */
bool tracks_have_wakers(const struct tracks *tracks, guint first, guint end);

/* The track's title, which says if time was coarsened or threads merged. The caller frees it. */
char *tracks_title(const struct tracks *tracks, guint first);

static inline const struct sample *tracks_entry(const struct tracks *tracks, guint index)
{
	return &g_array_index(tracks->entries, struct sample, index);
}
