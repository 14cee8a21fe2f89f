#include "backend/bpf/ring_reader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "backend/bpf/maps/unwind_row_map.h"
#include "backend/bpf/stack_mirror.h"
#include "base/clock.h"
#include "walk/user/user_walk.h"

#define COUNTS_PER_BATCH 1024

/* The target's memory that one run of a BPF program has sent. */
struct slot_memory {
	struct snapshot *snapshot;
	u64 time_ns;
	struct stack_mirror mirror; /* outlasts the run */
};

struct ring_reader {
	struct process_table *processes;
	const struct event_sink *sink;
	struct bpf_loader *loader;
	struct process_sync *sync;
	struct unwind_row_map *row_map;
	struct user_walk *walk;
	struct ring_buffer *ring;
	struct slot_memory *memories;
	u64 stop_after_ns;
};

static struct snapshot *memory_of(struct ring_reader *reader, const struct record_header *header)
{
	struct slot_memory *memory = &reader->memories[header->slot];

	if (memory->time_ns != header->time_ns)
		snapshot_clear(memory->snapshot);
	memory->time_ns = header->time_ns;
	return memory->snapshot;
}

const struct sample_record *ring_reader_walk_blocked(struct ring_reader *reader,
						     const struct blocked_thread *thread,
						     const struct sample_record *sample)
{
	struct process *process = process_sync_get_sampled(reader->sync, sample);

	return user_walk_blocked(reader->walk, thread, sample, process,
				 process_image_at(process, sample->header.time_ns));
}

static void take_sample(struct ring_reader *reader, const struct sample_record *record)
{
	struct process *process = process_sync_get_sampled(reader->sync, record);
	const struct sample_record *sample = record;

	if (record->native_end == WALK_DEFERRED) {
		const struct image *image = process_image_at(process, record->header.time_ns);
		const struct snapshot *memory = memory_of(reader, &record->header);

		sample = user_walk_finish(reader->walk, record, image, memory);
		if (sample->native_end == WALK_DEFERRED && image == process->image &&
		    process_sync_reread(reader->sync, process))
			sample = user_walk_finish(reader->walk, record, image, memory);
	}
	event_emit(reader->sink, sample, sample_record_size(sample));
}

/* Returns false if the count's stack has not arrived. */
static bool emit_count(struct ring_reader *reader, const struct count_key *key, u64 weight)
{
	struct count_record record = { { .type = RECORD_COUNT, .pid = key->pid }, *key, weight };

	process_sync_get(reader->sync, (pid_t)key->pid, 0);
	return event_emit(reader->sink, &record, sizeof(record));
}

static int take_record(void *context, void *data, size_t size)
{
	struct ring_reader *reader = context;
	const struct record_header *header = data;
	const struct memory_record *memory = data;
	const struct count_record *count = data;
	pid_t pid = (pid_t)header->pid;

	switch (header->type) {
	case RECORD_MEMORY:
		snapshot_add(memory_of(reader, header), memory->address, memory->bytes,
			     size - offsetof(struct memory_record, bytes));
		break;
	case RECORD_STACK_PAGE:
		stack_mirror_take(&reader->memories[header->slot].mirror, data,
				  memory_of(reader, header));
		break;
	case RECORD_CODE:
		process_table_add_code(reader->processes,
				       process_sync_get(reader->sync, pid, header->time_ns), data,
				       memory_of(reader, header));
		break;
	case RECORD_SAMPLE:
		take_sample(reader, data);
		break;
	case RECORD_COUNT:
		if (!emit_count(reader, &count->key, count->weight))
			event_emit_loss(reader->sink, DROPPED_STACK_UNKNOWN, count->weight);
		break;
	case RECORD_PROCESS:
		process_sync_get(reader->sync, pid, header->time_ns);
		break;
	default:
		/* A wait only refers to stacks, so it needs no mappings as of its time. */
		process_sync_get(reader->sync, pid,
				 header->type == RECORD_WAIT ? 0 : header->time_ns);
		event_emit(reader->sink, data, size);
	}
	/* After an error, libbpf consumes this record and returns from ring_buffer__consume(). */
	return header->time_ns > reader->stop_after_ns ? -EAGAIN : 0;
}

static void load_chunk(void *row_map, u32 file, const struct chunk *chunk)
{
	unwind_row_map_add(row_map, file, chunk);
}

struct ring_reader *ring_reader_new(const struct backend_context *context,
				    struct bpf_loader *loader, struct process_sync *sync,
				    GError **error)
{
	struct ring_reader *reader = g_new(struct ring_reader, 1);

	*reader = (struct ring_reader){
		.processes = context->processes,
		.sink = &context->sink,
		.loader = loader,
		.sync = sync,
		.row_map = unwind_row_map_new(loader),
		.memories = g_new0(struct slot_memory, loader->slot_count),
	};
	reader->walk = user_walk_new(
		&(struct user_walk_options){ context->processes, load_chunk, reader->row_map });
	for (unsigned int slot = 0; slot < loader->slot_count; slot++)
		reader->memories[slot].snapshot = snapshot_new();
	reader->ring = ring_buffer__new(loader->ring_fd, take_record, reader, NULL);
	if (!reader->ring) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot map the ring buffer: %s\nTry a smaller --buffer-size.",
			    g_strerror(errno));
		g_clear_pointer(&reader, ring_reader_free);
	}
	return reader;
}

void ring_reader_free(struct ring_reader *reader)
{
	if (!reader)
		return;
	ring_buffer__free(reader->ring);
	for (unsigned int slot = 0; slot < reader->loader->slot_count; slot++) {
		snapshot_free(reader->memories[slot].snapshot);
		stack_mirror_clear(&reader->memories[slot].mirror);
	}
	g_free(reader->memories);
	user_walk_free(reader->walk);
	unwind_row_map_free(reader->row_map);
	g_free(reader);
}

int ring_reader_fd(const struct ring_reader *reader)
{
	return ring_buffer__epoll_fd(reader->ring);
}

void ring_reader_drain(struct ring_reader *reader)
{
	reader->stop_after_ns = clock_now_ns();
	ring_buffer__consume(reader->ring);
}

void ring_reader_collect(struct ring_reader *reader, bool is_last)
{
	g_autoptr(GArray) taken = g_array_new(false, false, sizeof(struct count_key));
	g_autofree struct count_key *keys = g_new(struct count_key, COUNTS_PER_BATCH);
	g_autofree u64 *counts = g_new(u64, COUNTS_PER_BATCH);
	int fd = reader->loader->counts_fd;
	u32 open_epoch = bpf_loader_close_epoch(reader->loader);
	u32 position, size;
	int status = 0;

	ring_reader_drain(reader);
	for (void *from = NULL; status == 0; from = &position) {
		size = COUNTS_PER_BATCH;
		status = bpf_map_lookup_batch(fd, from, &position, keys, counts, &size, NULL);
		for (u32 index = 0; index < size && (status == 0 || status == -ENOENT); index++) {
			if (keys[index].epoch == open_epoch)
				continue;
			/* Its stack may be in the ring, behind an uncommitted record. */
			if (emit_count(reader, &keys[index], counts[index]))
				g_array_append_val(taken, keys[index]);
			else if (is_last)
				event_emit_loss(reader->sink, DROPPED_STACK_UNKNOWN, counts[index]);
		}
	}
	size = taken->len;
	if (size && !is_last)
		bpf_map_delete_batch(fd, taken->data, &size, NULL);
}
