#include "capture/collector.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "capture/host_walk.h"
#include "capture/resolver.h"
#include "capture/stack_mirror.h"
#include "process/clock.h"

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
	struct probes *probes;
	struct subjects *subjects;
	struct recording *recording;
	struct namer *namer;
	struct resolver *resolver;
	struct rule_store *rule_store;
	struct host_walk *host_walk;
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
	struct resolved_stack stack = resolver_resolve(collector->resolver, subject, image, sample);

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
	*stack = resolver_missed(collector->resolver, collector->options->user_stacks);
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

struct resolved_stack collector_walk_parked(struct collector *collector,
					    const struct parked_thread *parked,
					    const struct sample_record *record)
{
	struct subject *subject =
		subjects_get(collector->subjects, (pid_t)record->key.pid, record->header.time_ns);
	const struct image *image = subjects_image_of(collector->subjects, subject, record);
	const struct sample_record *sample =
		host_walk_parked(collector->host_walk, parked, record, subject, image);

	return resolver_resolve(collector->resolver, subject, image, sample);
}

static void take_sample(struct collector *collector, const struct sample_record *record)
{
	struct subject *subject =
		subjects_get(collector->subjects, (pid_t)record->key.pid, record->header.time_ns);
	const struct image *image = subjects_image_of(collector->subjects, subject, record);
	const struct sample_record *sample = record;

	if (record->native_end == WALK_DEFERRED) {
		const struct snapshot *memory = memory_of(collector, &record->header);

		sample = host_walk_finish(collector->host_walk, record, image, memory);
		if (sample->native_end == WALK_DEFERRED && image == subject->image &&
		    subjects_reread(collector->subjects, subject))
			sample = host_walk_finish(collector->host_walk, record, image, memory);
	}
	/* Waiting here would let the ring buffer fill with stacks for want of their rules. */
	if (sample->kernel_count && namer_kernel_would_wait(collector->namer) &&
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

struct collector *collector_new(const struct capture_options *options, struct probes *probes,
				struct subjects *subjects, struct namer *namer,
				struct recording *recording, GError **error)
{
	struct collector *collector = g_new(struct collector, 1);

	*collector = (struct collector){
		.options = options,
		.probes = probes,
		.subjects = subjects,
		.recording = recording,
		.namer = namer,
		.held = g_ptr_array_new_with_free_func(g_free),
		.resolver = resolver_new(recording, namer, probes),
		.rule_store = rule_store_new(probes),
		.memories = g_new0(struct slot_memory, probes->slot_count),
	};
	collector->host_walk = host_walk_new(collector->rule_store);
	for (unsigned int slot = 0; slot < probes->slot_count; slot++)
		collector->memories[slot].snapshot = snapshot_new();
	collector->ring = ring_buffer__new(probes->ring_fd, take_record, collector, NULL);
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
	for (unsigned int slot = 0; slot < collector->probes->slot_count; slot++) {
		snapshot_free(collector->memories[slot].snapshot);
		stack_mirror_clear(&collector->memories[slot].mirror);
	}
	g_free(collector->memories);
	g_ptr_array_unref(collector->held);
	host_walk_free(collector->host_walk);
	rule_store_free(collector->rule_store);
	resolver_free(collector->resolver);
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
	if (!namer_kernel_would_wait(collector->namer))
		release_held(collector);
	collector->stop_after_ns = clock_now_ns();
	ring_buffer__consume(collector->ring);
}

void collector_take_counts(struct collector *collector, bool last)
{
	g_autoptr(GArray) taken = g_array_new(false, false, sizeof(struct count_key));
	g_autofree struct count_key *keys = g_new(struct count_key, COUNTS_PER_BATCH);
	g_autofree u64 *counts = g_new(u64, COUNTS_PER_BATCH);
	int fd = collector->probes->counts_fd;
	u32 open_epoch = probes_close_epoch(collector->probes);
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
