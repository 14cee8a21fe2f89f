#include "recording/recording.h"

#include <string.h>

/* Strings are interned and the structs have no padding, so equal things have equal bytes. */
#define SAMPLE_KEY_BYTES offsetof(struct sample, count)
G_STATIC_ASSERT(sizeof(struct frame) == 56 && sizeof(struct thread) == 16);

static guint hash_words(const void *key, size_t size)
{
	uint64_t hash = 0, word;

	for (size_t at = 0; at < size; at += sizeof(word)) {
		memcpy(&word, (const char *)key + at, sizeof(word));
		hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
	}
	return hash >> 32;
}

#define DEFINE_KEY(name, size)                                                                     \
	static guint name##_hash(const void *key)                                                  \
	{                                                                                          \
		return hash_words(key, size);                                                      \
	}                                                                                          \
	static gboolean name##_equal(const void *one, const void *other)                           \
	{                                                                                          \
		return memcmp(one, other, size) == 0;                                              \
	}

DEFINE_KEY(frame, sizeof(struct frame))
DEFINE_KEY(thread, sizeof(struct thread))
DEFINE_KEY(sample, SAMPLE_KEY_BYTES)

/* A stack's key is its two halves, packed into the pointer. */
static guint stack_hash(const void *key)
{
	return hash_words(&key, sizeof(key));
}

struct recording *recording_new(void)
{
	struct recording *recording = g_new0(struct recording, 1);

	recording->frames = g_ptr_array_new_with_free_func(g_free);
	recording->stacks = g_array_new(false, true, sizeof(struct stack));
	recording->threads = g_ptr_array_new_with_free_func(g_free);
	recording->samples = g_ptr_array_new_with_free_func(g_free);
	recording->losses = g_array_new(false, false, sizeof(struct loss));
	recording->runtimes = g_ptr_array_new();
	recording->strings = g_string_chunk_new(1 << 16);
	recording->frame_ids = g_hash_table_new(frame_hash, frame_equal);
	recording->stack_ids = g_hash_table_new(stack_hash, NULL);
	recording->thread_ids = g_hash_table_new(thread_hash, thread_equal);
	recording->sample_set = g_hash_table_new(sample_hash, sample_equal);
	g_array_set_size(recording->stacks, STACK_EMPTY + 1);
	return recording;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	g_hash_table_unref(recording->frame_ids);
	g_hash_table_unref(recording->stack_ids);
	g_hash_table_unref(recording->thread_ids);
	g_hash_table_unref(recording->sample_set);
	g_ptr_array_unref(recording->frames);
	g_array_unref(recording->stacks);
	g_ptr_array_unref(recording->threads);
	g_ptr_array_unref(recording->samples);
	g_array_unref(recording->losses);
	g_ptr_array_unref(recording->runtimes);
	g_string_chunk_free(recording->strings);
	g_free(recording);
}

static char *intern_string(struct recording *recording, const char *string)
{
	return string ? g_string_chunk_insert_const(recording->strings, string) : NULL;
}

static uint32_t intern(GPtrArray *items, GHashTable *ids, const void *item, size_t size)
{
	void *id;

	if (!g_hash_table_lookup_extended(ids, item, NULL, &id)) {
		void *copy = g_memdup2(item, size);

		id = GUINT_TO_POINTER(items->len);
		g_ptr_array_add(items, copy);
		g_hash_table_insert(ids, copy, id);
	}
	return GPOINTER_TO_UINT(id);
}

static struct frame with_interned_strings(struct recording *recording, const struct frame *frame)
{
	struct frame key = *frame;

	key.name = intern_string(recording, frame->name);
	key.file = intern_string(recording, frame->file);
	key.path = intern_string(recording, frame->path);
	key.module = intern_string(recording, frame->module);
	return key;
}

uint32_t recording_add_frame(struct recording *recording, const struct frame *frame)
{
	struct frame key = with_interned_strings(recording, frame);

	return intern(recording->frames, recording->frame_ids, &key, sizeof(key));
}

uint32_t recording_add_provisional_frame(struct recording *recording, const struct frame *frame)
{
	struct frame key = with_interned_strings(recording, frame);

	g_ptr_array_add(recording->frames, g_memdup2(&key, sizeof(key)));
	return recording->frames->len - 1;
}

void recording_revise_frame(struct recording *recording, uint32_t id, const struct frame *frame)
{
	struct frame *stored = recording->frames->pdata[id];
	void *shared;

	if (g_hash_table_lookup_extended(recording->frame_ids, stored, &shared, NULL) &&
	    shared == stored)
		g_hash_table_remove(recording->frame_ids, stored);
	*stored = with_interned_strings(recording, frame);
}

uint32_t recording_add_stack(struct recording *recording, uint32_t caller, uint32_t frame)
{
	void *key = GSIZE_TO_POINTER((uint64_t)caller << 32 | frame);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(recording->stack_ids, key));

	if (id == STACK_EMPTY) {
		struct stack stack = { caller, frame };

		id = recording->stacks->len;
		g_array_append_val(recording->stacks, stack);
		g_hash_table_insert(recording->stack_ids, key, GUINT_TO_POINTER(id));
	}
	return id;
}

uint32_t recording_add_thread(struct recording *recording, const struct thread *thread)
{
	struct thread key = { intern_string(recording, thread->name), thread->pid, thread->tid };

	return intern(recording->threads, recording->thread_ids, &key, sizeof(key));
}

void recording_add_sample(struct recording *recording, const struct sample *sample)
{
	struct sample *known = g_hash_table_lookup(recording->sample_set, sample);

	recording->reported += sample->count;
	if (known) {
		known->count += sample->count;
		return;
	}
	known = g_memdup2(sample, sizeof(*sample));
	g_ptr_array_add(recording->samples, known);
	g_hash_table_add(recording->sample_set, known);
}

void recording_add_loss(struct recording *recording, const struct loss *loss)
{
	if (!loss->count)
		return;
	for (guint index = 0; index < recording->losses->len; index++) {
		struct loss *known = &g_array_index(recording->losses, struct loss, index);

		if (g_str_equal(known->reason, loss->reason)) {
			known->count += loss->count;
			return;
		}
	}

	struct loss copy = { intern_string(recording, loss->reason),
			     intern_string(recording, loss->remedy), loss->effect, loss->count };

	g_array_append_val(recording->losses, copy);
}

void recording_add_runtime(struct recording *recording, const char *name)
{
	char *interned = intern_string(recording, name);

	if (!g_ptr_array_find(recording->runtimes, interned, NULL))
		g_ptr_array_add(recording->runtimes, interned);
}

uint64_t recording_loss_total(const struct recording *recording, enum loss_effect effect)
{
	uint64_t total = 0;

	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);

		total += loss->effect == effect ? loss->count : 0;
	}
	return total;
}
