/* Each thread's stacks in the order of time, for viewers that draw them along a time axis. */
#pragma once

#include "format/output/tree.h"
#include "recording/transform/sums.h"

struct tracks {
	const struct recording *recording;
	struct tree *tree;
	struct sums_grouping grouping;
	/*
	 * Of struct sample, whose `stack` is a node of the tree; by thread, then time. The order
	 * within a slice was not recorded, so there it is the flame graph's.
	 */
	GArray *entries;
};

/* Time is made coarser, and then threads are merged, if there would be over `limit` entries. */
struct tracks tracks_new(const struct view *view, const struct recording *recording, guint limit);
void tracks_clear(struct tracks *tracks);

/* Where the track that has entry `first` ends. */
guint tracks_end_of(const struct tracks *tracks, guint first);

/* Whether any of these entries has a waker. */
bool tracks_have_wakers(const struct tracks *tracks, guint first, guint end);

/* Names that track, and says how coarse it is. The caller frees the title. */
char *tracks_title(const struct tracks *tracks, guint first);

static inline const struct sample *tracks_entry(const struct tracks *tracks, guint index)
{
	return &g_array_index(tracks->entries, struct sample, index);
}
