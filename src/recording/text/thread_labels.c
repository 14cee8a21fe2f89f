#include "recording/text/thread_labels.h"

#include "recording/pair.h"
#include "recording/text/label.h"

struct name_use {
	uint64_t last_ns, count;
	bool is_from_program;
};

static bool is_worse_label(const struct name_use *one, const struct name_use *other)
{
	if (one->last_ns != other->last_ns)
		return one->last_ns < other->last_ns;
	if (one->is_from_program != other->is_from_program)
		return other->is_from_program;
	return one->count < other->count;
}

GHashTable *thread_labels_new(const struct recording *recording)
{
	g_autofree struct name_use *uses = g_new0(struct name_use, recording->threads->len);
	GHashTable *labels = pair_table_new();

	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		struct name_use *use = &uses[sample->thread];

		use->last_ns = MAX(use->last_ns, sample->time_ns);
		use->count += sample->count;
	}
	for (uint32_t id = 0; id < recording->threads->len; id++) {
		const struct thread *thread = recording_thread(recording, id);
		void *key = pair_key(thread->pid, thread->tid), *best;

		uses[id].is_from_program = thread_shown_name(thread) != thread->name;
		if (thread->tid && (!g_hash_table_lookup_extended(labels, key, NULL, &best) ||
				    !is_worse_label(&uses[id], &uses[GPOINTER_TO_UINT(best)])))
			g_hash_table_insert(labels, key, GUINT_TO_POINTER(id));
	}
	return labels;
}

uint32_t thread_labels_get(GHashTable *labels, const struct recording *recording, uint32_t id)
{
	const struct thread *thread = recording_thread(recording, id);
	void *label = g_hash_table_lookup(labels, pair_key(thread->pid, thread->tid));

	return thread->tid ? GPOINTER_TO_UINT(label) : id;
}
