#include "backend/bpf/task_iterator.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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

/* A thread that has run since has been switched once more, or is on a CPU now. */
static void drop_stacks_that_moved(const struct bpf_loader *loader, GArray *threads)
{
	g_autoptr(GByteArray) list = read_list(loader);
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);

	for (size_t index = 0; index < list->len / ENTRY_BYTES; index++)
		g_hash_table_insert(by_tid,
				    GUINT_TO_POINTER(sample_of(blocked_at(list, index))->key.tid),
				    (void *)blocked_at(list, index));
	for (guint index = 0; index < threads->len; index++) {
		struct called_thread *thread = &g_array_index(threads, struct called_thread, index);
		const struct blocked_thread *now =
			g_hash_table_lookup(by_tid, GINT_TO_POINTER(thread->tid));

		thread->has_stack &= now && now->state != THREAD_RUNNING &&
				     now->switches == thread->blocked.switches;
	}
}

GArray *roll_call(struct bpf_loader *loader, struct collector *collector, roll_filter *wanted,
		  void *context)
{
	g_autoptr(GByteArray) list = read_list(loader);
	GArray *threads = g_array_new(false, false, sizeof(struct called_thread));

	for (size_t index = 0; index < list->len / ENTRY_BYTES; index++) {
		const struct sample_record *sample = sample_of(blocked_at(list, index));
		struct called_thread thread = { *blocked_at(list, index), (pid_t)sample->key.pid,
						(pid_t)sample->key.tid };

		memcpy(thread.name, sample->key.comm, COMM_BYTES);
		thread.has_stack = thread.blocked.state != THREAD_RUNNING && wanted &&
				   wanted(context, &thread);
		if (thread.has_stack)
			thread.stack = collector_walk_blocked(collector, &thread.blocked, sample);
		g_array_append_val(threads, thread);
	}
	if (wanted)
		drop_stacks_that_moved(loader, threads);
	return threads;
}
