#include "backend/bpf/thread_times.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"

#define THREADS_PER_BATCH 512

/* A process, as of its previous usage_record. */
struct usage {
	u64 time_ns;
	u64 disk_word;
	struct procfs_memory memory;
};

struct thread_times_reader {
	const struct backend_context *context;
	const struct bpf_loader *loader;
	unsigned int key; /* of struct usage */
	GArray *threads; /* of struct thread_times */
	u64 time_ns; /* just before those were read */
};

static void on_remove(void *context, struct process *process, void *usage)
{
	const struct thread_times_reader *reader = context;

	bpf_map_delete_elem(reader->loader->disk_times_fd, &process->pid);
	g_free(usage);
}

struct thread_times_reader *thread_times_reader_new(const struct backend_context *context,
						    const struct bpf_loader *loader)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct thread_times_reader *reader = g_new(struct thread_times_reader, 1);

	*reader = (struct thread_times_reader){
		.context = context,
		.loader = loader,
		.key = process_table_add_observer(context->processes, &observer, reader),
		.threads = g_array_new(false, false, sizeof(struct thread_times)),
	};
	return reader;
}

void thread_times_reader_free(struct thread_times_reader *reader)
{
	if (!reader)
		return;
	process_table_remove_observer(reader->context->processes, reader->key);
	g_array_unref(reader->threads);
	g_free(reader);
}

void thread_times_read(struct thread_times_reader *reader)
{
	g_autofree struct thread_times *values = g_new(struct thread_times, THREADS_PER_BATCH);
	g_autoptr(GArray) ended = g_array_new(false, false, sizeof(u64));
	int fd = reader->loader->thread_times_fd, status = 0;
	u64 keys[THREADS_PER_BATCH];
	u32 position, size;

	reader->time_ns = clock_now_ns();
	g_array_set_size(reader->threads, 0);
	for (void *from = NULL; status == 0; from = &position) {
		size = THREADS_PER_BATCH;
		status = bpf_map_lookup_batch(fd, from, &position, keys, values, &size, NULL);
		for (u32 index = 0; index < size && (status == 0 || status == -ENOENT); index++) {
			bool has_ended = values[index].state == THREAD_ENDED;

			/* BPF moves an exited thread to an odd key. Skip one in mid-move. */
			if (!values[index].id || has_ended != (keys[index] & 1))
				continue;
			g_array_append_val(reader->threads, values[index]);
			if (has_ended)
				g_array_append_val(ended, keys[index]);
		}
	}
	for (guint index = 0; index < ended->len; index++)
		bpf_map_delete_elem(fd, &g_array_index(ended, u64, index));
}

/* The time with block I/O in flight since the last call. */
static u64 take_io_ns(const struct thread_times_reader *reader, pid_t pid, struct usage *usage)
{
	u64 word;

	if (bpf_map_lookup_elem(reader->loader->disk_times_fd, &pid, &word) < 0)
		return 0;
	word = (word & ~DISK_FLIGHT_MASK) +
	       (word & DISK_FLIGHT_MASK ? disk_time_word(reader->time_ns) : 0);

	/* I/O that began after `time_ns` makes it negative. */
	s64 step = (s64)(word - usage->disk_word);

	if (step <= 0)
		return 0;
	usage->disk_word = word;
	return (u64)step >> DISK_FLIGHT_BITS << DISK_TIME_SHIFT;
}

static void emit_usage(struct thread_times_reader *reader, pid_t pid)
{
	struct process *process = process_table_get(reader->context->processes, pid);
	struct usage *usage =
		process_state(process, reader->key)
			?: process_set_state(process, reader->key, g_new0(struct usage, 1));

	if (usage->time_ns == reader->time_ns)
		return;
	usage->time_ns = reader->time_ns;
	procfs_memory(pid, &usage->memory);

	struct usage_record record = { { RECORD_USAGE, 0, pid, reader->time_ns },
				       take_io_ns(reader, pid, usage),
				       usage->memory };

	event_emit(&reader->context->sink, &record, sizeof(record));
}

void thread_times_emit(struct thread_times_reader *reader, enum threads_read occasion)
{
	const struct backend_context *context = reader->context;
	struct threads_read_record end = { { RECORD_THREADS_READ, .time_ns = reader->time_ns },
					   occasion };

	for (guint index = 0; index < reader->threads->len; index++) {
		const struct thread_times *times =
			&g_array_index(reader->threads, struct thread_times, index);
		struct thread_times_record record = {
			{ RECORD_THREAD_TIMES, 0, times->pid, reader->time_ns }, occasion, *times
		};

		event_emit(&context->sink, &record, sizeof(record));
		if (context->config->features & FEATURE_TIMELINE && occasion != THREADS_POLLED)
			emit_usage(reader, (pid_t)times->pid);
	}
	event_emit(&context->sink, &end, sizeof(end));
}
