#include "backend/bpf/task_iterator.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/process_memory.h"

#define SAMPLE_BYTES (offsetof(struct sample_record, words) + KERNEL_FRAMES_MAX * sizeof(u64))
#define ENTRY_BYTES (sizeof(struct blocked_thread) + SAMPLE_BYTES)

static GByteArray *read_list(const struct bpf_loader *loader)
{
	GByteArray *list = g_byte_array_new();
	int fd = bpf_loader_list_threads(loader);
	u8 piece[1 << 15];
	ssize_t size;

	while (fd >= 0 &&
	       ((size = read(fd, piece, sizeof(piece))) > 0 || (size < 0 && errno == EAGAIN)))
		g_byte_array_append(list, piece, MAX(size, 0));
	if (fd >= 0)
		close(fd);
	return list;
}

static const struct blocked_thread *blocked_at(const GByteArray *list, size_t index)
{
	return (const void *)(list->data + index * ENTRY_BYTES);
}

static const struct sample_record *sample_of(const struct blocked_thread *blocked)
{
	return (const void *)(blocked + 1);
}

/* A thread that ran during its walk has been switched once more, or is on a CPU now. */
static void drop_inconsistent_stacks(const struct bpf_loader *loader, GPtrArray *snapshots)
{
	g_autoptr(GByteArray) list = read_list(loader);
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);

	for (size_t index = 0; index < list->len / ENTRY_BYTES; index++)
		g_hash_table_insert(by_tid,
				    GUINT_TO_POINTER(sample_of(blocked_at(list, index))->key.tid),
				    (void *)blocked_at(list, index));
	for (guint index = 0; index < snapshots->len; index++) {
		struct thread_snapshot *snapshot = snapshots->pdata[index];
		const struct blocked_thread *now =
			g_hash_table_lookup(by_tid, GUINT_TO_POINTER(snapshot->sample.key.tid));

		snapshot->has_stack &= now && now->state != THREAD_RUNNING &&
				       now->switches == snapshot->thread.switches;
	}
}

unsigned int task_iterator_list(const struct backend_context *context,
				const struct bpf_loader *loader, struct ring_reader *reader,
				thread_filter *wants_stack, void *filter_context)
{
	g_autoptr(GPtrArray) snapshots = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GByteArray) list = read_list(loader);
	unsigned int unfollowed = 0;

	for (size_t index = 0; index < list->len / ENTRY_BYTES; index++) {
		const struct blocked_thread *thread = blocked_at(list, index);
		const struct sample_record *sample = sample_of(thread);
		pid_t tid = (pid_t)sample->key.tid;
		bool walks = thread->state != THREAD_RUNNING && wants_stack &&
			     wants_stack(filter_context, tid);
		struct thread_snapshot *snapshot = thread_snapshot_new(
			thread, walks ? ring_reader_walk_blocked(reader, thread, sample) : sample,
			walks);

		if (context->config->features & FEATURE_TIMELINE)
			snapshot->has_window =
				memory_read(tid, snapshot->window, sizeof(snapshot->window),
					    thread->thread_pointer + THREAD_WINDOW_OFFSET);
		g_ptr_array_add(snapshots, snapshot);
		unfollowed += !thread->thread;
	}
	if (wants_stack)
		drop_inconsistent_stacks(loader, snapshots);
	for (guint index = 0; index < snapshots->len; index++)
		event_emit_snapshot(&context->sink, snapshots->pdata[index]);
	return unfollowed;
}
