#include "backend/bpf/ring_reader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "backend/bpf/stack_mirror.h"
#include "base/clock.h"
#include "symbolize/stack_builder.h"
#include "walk/user/user_walk.h"

#define COUNTS_PER_BATCH 1024
#define HELD_SAMPLES_MAX 16384

/* The memory that one run of a program has sent. */
struct slot_memory {
	struct snapshot *snapshot;
	u64 time_ns;
	struct stack_mirror mirror; /* outlasts the run */
};

struct collector {
	const struct capture_options *options;
	struct bpf_loader *loader;
	struct subjects *subjects;
	struct recording *recording;
	struct symbolizer *symbolizer;
	struct stack_builder *builder;
	struct unwind_row_map *unwind_row_map;
	struct user_walk *user_walk;
	struct ring_buffer *ring;
	struct slot_memory *memories;
	GPtrArray *held; /* walked samples that wait for the kernel's symbols */
	u64 stop_after_ns;
	struct collector_listener listener;
};

static struct snapshot *memory_of(struct collector *collector, const struct record_header *header)
{
	struct slot_memory *memory = &collector->memories[header->slot];

	if (memory->time_ns != header->time_ns)
		snapshot_clear(memory->snapshot);
	memory->time_ns = header->time_ns;
	return memory->snapshot;
}

static void add_samples(struct collector *collector, const struct count_key *key,
			struct resolved_stack resolved, u64 count)
{
	if (collector->listener.on_sample)
		collector->listener.on_sample(collector->listener.context, key, resolved);
	if (collector->options->dump)
		return;

	char name[COMM_BYTES + 1] = "";
	struct thread thread = { memcpy(name, key->comm, COMM_BYTES), (int32_t)key->pid,
				 (int32_t)key->tid };
	struct sample sample = { .time_ns = key->slice * collector->options->slice_ns,
				 .thread = recording_add_thread(collector->recording, &thread),
				 .stack = resolved.stack,
				 .count = count };

	recording_add_sample(collector->recording, &sample);
	losses_add(collector->recording, resolved.loss, count);
}

static void add_walked(struct collector *collector, struct subject *subject,
		       const struct image *image, const struct sample_record *sample)
{
	struct resolved_stack stack =
		stack_builder_build(collector->builder, subject, image, sample);

	if (sample->key.stack)
		stack_cache_add(&subject->stacks, sample->key.stack, stack);
	if (sample->purpose == PURPOSE_COUNT)
		add_samples(collector, &sample->key, stack, sample->weight);
}

static void release_held(struct collector *collector)
{
	for (guint index = 0; index < collector->held->len; index++) {
		const struct sample_record *sample = collector->held->pdata[index];
		struct subject *subject = subjects_get(collector->subjects, (pid_t)sample->key.pid,
						       sample->header.time_ns);

		add_walked(collector, subject, subject_image_at(subject, sample->header.time_ns),
			   sample);
	}
	g_ptr_array_set_size(collector->held, 0);
}

bool collector_find_stack(struct collector *collector, pid_t pid, u64 id,
			  struct resolved_stack *stack)
{
	release_held(collector);

	const struct subject *subject = subjects_get(collector->subjects, pid, 0);

	if (id != STACK_MISSED)
		return stack_cache_find(&subject->stacks, id, stack);
	*stack = stack_builder_missed(collector->builder, collector->options->user_stacks);
	return true;
}

/* Returns false if the stack has not arrived. */
static bool add_count(struct collector *collector, const struct count_key *key, u64 count)
{
	struct resolved_stack stack;
	bool found = collector_find_stack(collector, (pid_t)key->pid, key->stack, &stack);

	if (found)
		add_samples(collector, key, stack, count);
	return found;
}

struct resolved_stack collector_walk_blocked(struct collector *collector,
					     const struct blocked_thread *blocked,
					     const struct sample_record *record)
{
	struct subject *subject =
		subjects_get(collector->subjects, (pid_t)record->key.pid, record->header.time_ns);
	const struct image *image = subjects_image_of(collector->subjects, subject, record);
	const struct sample_record *sample =
		user_walk_blocked(collector->user_walk, blocked, record, subject, image);

	return stack_builder_build(collector->builder, subject, image, sample);
}

static void take_sample(struct collector *collector, const struct sample_record *record)
{
	struct subject *subject =
		subjects_get(collector->subjects, (pid_t)record->key.pid, record->header.time_ns);
	const struct image *image = subjects_image_of(collector->subjects, subject, record);
	const struct sample_record *sample = record;

	if (record->native_end == WALK_DEFERRED) {
		const struct snapshot *memory = memory_of(collector, &record->header);

		sample = user_walk_finish(collector->user_walk, record, image, memory);
		if (sample->native_end == WALK_DEFERRED && image == subject->image &&
		    subjects_reread(collector->subjects, subject))
			sample = user_walk_finish(collector->user_walk, record, image, memory);
	}
	/* Waiting here would let the ring buffer fill with stacks for want of their rules. */
	if (sample->kernel_count && symbolizer_kernel_would_wait(collector->symbolizer) &&
	    collector->held->len < HELD_SAMPLES_MAX)
		g_ptr_array_add(collector->held,
				g_memdup2(sample, offsetof(struct sample_record, words) +
							  sample_word_count(sample) * sizeof(u64)));
	else
		add_walked(collector, subject, image, sample);
}

static int take_record(void *context, void *data, size_t size)
{
	struct collector *collector = context;
	const struct record_header *header = data;
	const struct memory_record *memory = data;
	const struct count_record *count = data;

	switch (header->type) {
	case RECORD_MEMORY:
		snapshot_add(memory_of(collector, header), memory->address, memory->bytes,
			     size - offsetof(struct memory_record, bytes));
		break;
	case RECORD_STACK_PAGE:
		stack_mirror_take(&collector->memories[header->slot].mirror, data,
				  memory_of(collector, header));
		break;
	case RECORD_CODE:
		subject_take_code(
			subjects_get(collector->subjects, (pid_t)header->pid, header->time_ns),
			data, memory_of(collector, header));
		break;
	case RECORD_SAMPLE:
		take_sample(collector, data);
		break;
	case RECORD_COUNT:
		if (!add_count(collector, &count->key, count->weight))
			losses_add(collector->recording, LOST_STACK_UNKNOWN, count->weight);
		break;
	case RECORD_PROCESS:
		subjects_get(collector->subjects, (pid_t)header->pid, header->time_ns);
		break;
	default:
		collector->listener.on_record(collector->listener.context, header, size);
	}
	/* An error consumes this record and ends the round. */
	return header->time_ns > collector->stop_after_ns ? -EAGAIN : 0;
}

struct collector *collector_new(const struct capture_options *options, struct bpf_loader *loader,
				struct subjects *subjects, struct symbolizer *symbolizer,
				struct recording *recording, GError **error)
{
	struct collector *collector = g_new(struct collector, 1);

	*collector = (struct collector){
		.options = options,
		.loader = loader,
		.subjects = subjects,
		.recording = recording,
		.symbolizer = symbolizer,
		.held = g_ptr_array_new_with_free_func(g_free),
		.builder = stack_builder_new(recording, symbolizer, loader),
		.unwind_row_map = unwind_row_map_new(loader),
		.memories = g_new0(struct slot_memory, loader->slot_count),
	};
	collector->user_walk = user_walk_new(collector->unwind_row_map);
	for (unsigned int slot = 0; slot < loader->slot_count; slot++)
		collector->memories[slot].snapshot = snapshot_new();
	collector->ring = ring_buffer__new(loader->ring_fd, take_record, collector, NULL);
	if (!collector->ring) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot map the ring buffer: %s\nTry a smaller --buffer-size.",
			    g_strerror(errno));
		g_clear_pointer(&collector, collector_free);
	}
	return collector;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	ring_buffer__free(collector->ring);
	for (unsigned int slot = 0; slot < collector->loader->slot_count; slot++) {
		snapshot_free(collector->memories[slot].snapshot);
		stack_mirror_clear(&collector->memories[slot].mirror);
	}
	g_free(collector->memories);
	g_ptr_array_unref(collector->held);
	user_walk_free(collector->user_walk);
	unwind_row_map_free(collector->unwind_row_map);
	stack_builder_free(collector->builder);
	g_free(collector);
}

void collector_listen(struct collector *collector, const struct collector_listener *listener)
{
	collector->listener = *listener;
}

int collector_fd(const struct collector *collector)
{
	return ring_buffer__epoll_fd(collector->ring);
}

void collector_take_records(struct collector *collector)
{
	if (!symbolizer_kernel_would_wait(collector->symbolizer))
		release_held(collector);
	collector->stop_after_ns = clock_now_ns();
	ring_buffer__consume(collector->ring);
}

void collector_take_counts(struct collector *collector, bool last)
{
	g_autoptr(GArray) taken = g_array_new(false, false, sizeof(struct count_key));
	g_autofree struct count_key *keys = g_new(struct count_key, COUNTS_PER_BATCH);
	g_autofree u64 *counts = g_new(u64, COUNTS_PER_BATCH);
	int fd = collector->loader->counts_fd;
	u32 open_epoch = bpf_loader_close_epoch(collector->loader);
	u32 position, size;
	int status = 0;

	collector_take_records(collector);
	release_held(collector);
	for (void *from = NULL; status == 0; from = &position) {
		size = COUNTS_PER_BATCH;
		status = bpf_map_lookup_batch(fd, from, &position, keys, counts, &size, NULL);
		for (u32 index = 0; index < size && (status == 0 || status == -ENOENT); index++) {
			if (keys[index].epoch == open_epoch)
				continue;
			/* A stack can be held up in the ring, behind another CPU's record. */
			if (add_count(collector, &keys[index], counts[index]))
				g_array_append_val(taken, keys[index]);
			else if (last)
				losses_add(collector->recording, LOST_STACK_UNKNOWN, counts[index]);
		}
	}
	size = taken->len;
	if (size && !last)
		bpf_map_delete_batch(fd, taken->data, &size, NULL);
}
