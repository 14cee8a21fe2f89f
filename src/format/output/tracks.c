#include "format/output/tracks.h"

#include "format/output/describe.h"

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

/* Sums the samples, coarsening time and then merging threads, to fit about `limit` entries. */
static GArray *sum_within(const struct recording *recording, guint limit,
			  struct sums_grouping *grouping)
{
	uint64_t slice_ns = recording->metadata.slice_ns;

	*grouping = (struct sums_grouping){ SUMS_BY_TRACK, slice_ns };
	if (recording->samples->len > limit && slice_ns) {
		g_autoptr(GArray) timeless =
			sums_new(recording, (struct sums_grouping){ SUMS_BY_TRACK });
		uint64_t steps = limit / timeless->len,
			 slices = sums_end_ns(recording) / slice_ns + 1;

		grouping->step_ns = steps > 1 ? (slices + steps - 1) / steps * slice_ns : 0;
		grouping->threads = steps ? SUMS_BY_TRACK : SUMS_BY_PROCESS;
	}
	return sums_new(recording, *grouping);
}

struct tracks tracks_new(const struct view *view, const struct recording *recording, guint limit)
{
	struct tracks tracks = { recording, tree_new(view, TREE_NO_EMPTY) };

	tracks.entries = sum_within(recording, limit, &tracks.grouping);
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

bool tracks_have_wakers(const struct tracks *tracks, guint first, guint end)
{
	for (guint index = first; index < end; index++) {
		uint32_t node = tracks_entry(tracks, index)->stack;

		if (tree_own_node(tracks->tree, node) != node)
			return true;
	}
	return false;
}

static bool has_other_process(const struct recording *recording, int32_t pid)
{
	for (uint32_t id = 0; id < recording->threads->len; id++)
		if (recording_thread(recording, id)->pid != pid)
			return true;
	return false;
}

char *tracks_title(const struct tracks *tracks, guint first)
{
	const struct thread *thread =
		recording_thread(tracks->recording, tracks_entry(tracks, first)->thread);
	const char *name = thread_shown_name(thread);
	GString *title = g_string_new(name[0] ? name : describe_title(tracks->recording));

	if (tracks->grouping.threads != SUMS_BY_TRACK)
		g_string_append_printf(title, " (%d, threads merged)", thread->pid);
	else if (thread->tid)
		g_string_append_printf(title, " (%d/%d)", thread->pid, thread->tid);
	else if (thread->pid && has_other_process(tracks->recording, thread->pid))
		g_string_append_printf(title, " (%d)", thread->pid);
	if (!tracks->grouping.step_ns)
		g_string_append(title, ", not in order of time");
	else if (tracks->grouping.step_ns != tracks->recording->metadata.slice_ns)
		g_string_append_printf(title, ", in steps of %g s",
				       (double)tracks->grouping.step_ns / 1e9);
	return g_string_free(title, false);
}
