#include "recording/transform/sums.h"

#include "recording/intern/keys.h"
#include "recording/pair.h"
#include "recording/text/label.h"
#include "recording/text/thread_labels.h"

/* Outputs by track or by process have only the name that is shown, so it must not repeat. */
static const char *second_name(const struct thread *thread, enum sums_threads by)
{
	return by == SUMS_BY_TRACK || by == SUMS_BY_PROCESS ? thread_shown_name(thread)
							    : thread->script_name ?: "";
}

/* For each thread, the id of the thread that represents its group. The caller frees the array. */
static uint32_t *group_threads(const struct recording *recording, enum sums_threads by)
{
	g_autoptr(GHashTable) lasts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) labels = by == SUMS_BY_TRACK ? thread_labels_new(recording) : NULL;
	uint32_t *groups = g_new0(uint32_t, recording->threads->len);

	for (uint32_t id = recording->threads->len; by != SUMS_ALL_THREADS && id--;) {
		const struct thread *thread = recording_thread(recording, id);

		if (labels && thread->tid) {
			groups[id] = thread_labels_get(labels, recording, id);
			continue;
		}

		char *key = g_strdup_printf("%d %d %s\n%s", by >= SUMS_BY_PROCESS ? thread->pid : 0,
					    by >= SUMS_BY_THREAD ? thread->tid : 0,
					    by != SUMS_BY_TRACK ? thread->name : "",
					    second_name(thread, by));
		void *last;

		if (!g_hash_table_lookup_extended(lasts, key, NULL, &last))
			last = GUINT_TO_POINTER(id);
		g_hash_table_insert(lasts, key, last);
		groups[id] = GPOINTER_TO_UINT(last);
	}
	return groups;
}

static int compare_sums(const void *one_pointer, const void *other_pointer)
{
	const struct sample *one = one_pointer, *other = other_pointer;

	if (one->thread != other->thread)
		return one->thread < other->thread ? -1 : 1;
	if (one->time_ns != other->time_ns)
		return one->time_ns < other->time_ns ? -1 : 1;
	if (one->stack != other->stack)
		return one->stack < other->stack ? -1 : 1;
	return one->scheduling - other->scheduling;
}

GArray *sums_new(const struct recording *recording, struct sums_grouping grouping)
{
	g_autofree uint32_t *groups = group_threads(recording, grouping.threads);
	g_autoptr(GHashTable) cells = pair_table_new();
	g_autoptr(GHashTable) positions = pair_table_new();
	GArray *sums = g_array_new(false, false, sizeof(struct sample));

	for (guint index = grouping.first; index < recording->samples->len; index++) {
		struct sample sample = *recording_sample(recording, index);
		uint32_t step = grouping.step_ns ? sample.time_ns / grouping.step_ns : 0;

		sample.thread = groups[sample.thread];
		sample.tags = sample.task = 0;
		sample.scheduling = grouping.by_state ? sample.scheduling : SCHEDULING_UNRECORDED;
		sample.time_ns = step * grouping.step_ns;

		guint cell = grouping.step_ns ? key_number(cells, pair_key(sample.thread, step))
					      : sample.thread;
		guint position = key_number(
			positions, pair_key(cell * SCHEDULINGS + sample.scheduling, sample.stack));

		if (position == sums->len)
			g_array_append_val(sums, sample);
		else
			g_array_index(sums, struct sample, position).count += sample.count;
	}
	g_array_sort(sums, compare_sums);
	return sums;
}

uint64_t sums_end_ns(const struct recording *recording)
{
	uint64_t last_ns = 0;

	for (guint index = 0; index < recording->samples->len; index++)
		last_ns = MAX(last_ns, recording_sample(recording, index)->time_ns);
	return MIN(MAX(last_ns + recording->metadata.slice_ns, recording->metadata.duration_ns),
		   recording->metadata.to_ns ?: G_MAXUINT64);
}
