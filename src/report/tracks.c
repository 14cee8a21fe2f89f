#include "report/tracks.h"

#include "recording/sums.h"

static int compare_entries(const void *one_pointer, const void *other_pointer, void *pointer)
{
	const struct sample *one = one_pointer, *other = other_pointer;
	const uint32_t *ranks = pointer;

	if (one->thread != other->thread)
		return one->thread < other->thread ? -1 : 1;
	if (one->time_ns != other->time_ns)
		return one->time_ns < other->time_ns ? -1 : 1;
	return (ranks[one->stack] > ranks[other->stack]) -
	       (ranks[one->stack] < ranks[other->stack]);
}

struct tracks tracks_new(const struct view *view, const struct recording *recording, guint limit)
{
	struct tracks tracks = { tree_new(view, TREE_NO_EMPTY), sums_over_time(recording, limit) };

	tree_begin(tracks.tree, recording);
	for (guint index = 0; index < tracks.entries->len; index++) {
		struct sample *entry = &g_array_index(tracks.entries, struct sample, index);

		entry->stack = tree_add(tracks.tree, entry);
	}

	g_autofree uint32_t *order = tree_order(tracks.tree);
	g_autofree uint32_t *ranks = g_new(uint32_t, tracks.tree->nodes->len);

	for (uint32_t rank = 0; rank < tracks.tree->nodes->len; rank++)
		ranks[order[rank]] = rank;
	g_array_sort_with_data(tracks.entries, compare_entries, ranks);
	return tracks;
}

void tracks_clear(struct tracks *tracks)
{
	tree_free(tracks->tree);
	g_array_unref(tracks->entries);
}

guint tracks_end_of(const struct tracks *tracks, guint first)
{
	guint end = first;

	while (end < tracks->entries->len &&
	       tracks_entry(tracks, end)->thread == tracks_entry(tracks, first)->thread)
		end++;
	return end;
}
