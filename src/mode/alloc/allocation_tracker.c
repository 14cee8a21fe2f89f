#include "mode/alloc/allocation_tracker.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "mode/alloc/blocks.h"
#include "recording/heap.h"
#include "recording/losses.h"
#include "recording/pair.h"
#include "recording/view.h"

/* Ruby sets hundreds of MiB aside as it starts, which would hide all else that is live. */
#define RESERVE_MIN_BYTES (8 << 20)
#define PYTHON_ARENA_GRAIN_BYTES (256 << 10)
#define RUBY_PAGE_MAX_BYTES (128 << 10)
#define CHART_POINTS_MAX 4096
#define ORIGINS_CACHED_MAX 262144

struct origin_key {
	const char *receiver;
	uint32_t stack, is_starting;
};

struct allocation_tracker {
	const struct heap_options *options;
	struct probe_events *probe_events;
	const struct allocators *allocators;
	struct recording *recording;
	uint64_t start_ns;
	struct blocks *blocks;
	GHashTable *processes; /* by pid */
	GHashTable *operations; /* by struct origin_key */
	GArray *exits;
	uint64_t ticks, ticks_per_point, ended;
};

static guint hash_origin(const void *pointer)
{
	const struct origin_key *key = pointer;

	return pair_hash(pair_key(key->stack, pair_hash(key->receiver)));
}

static gboolean origins_equal(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct origin_key)) == 0;
}

static void end_process(struct allocation_tracker *tracker, struct heap_process *process,
			uint64_t time_ns)
{
	if (tracker->options->shim.sample_bytes &&
	    !allocators_uses_shim(tracker->allocators, process->pid)) {
		MAP_FOR_EACH(&process->blocks, slot)
		probe_events_forget_block(tracker->probe_events, process->pid, slot->key);
	}
	blocks_end_process(tracker->blocks, process, time_ns);
	g_hash_table_remove(tracker->processes, GINT_TO_POINTER(process->pid));
}

static struct heap_process *process_of(struct allocation_tracker *tracker,
				       const struct image *image, uint64_t time_ns)
{
	struct heap_process *process =
		g_hash_table_lookup(tracker->processes, GINT_TO_POINTER(image->pid));

	if (process && process->start_ns >= image->start_ns)
		return process;
	if (process)
		end_process(tracker, process, time_ns);
	process =
		g_memdup2(&(struct heap_process){ image->pid, image->start_ns }, sizeof(*process));
	g_hash_table_insert(tracker->processes, GINT_TO_POINTER(image->pid), process);
	return process;
}

static const struct frame *innermost(const struct recording *recording, uint32_t stack)
{
	return stack == STACK_EMPTY
		       ? &view_no_frames
		       : recording_frame(recording, recording_stack(recording, stack)->frame);
}

static uint32_t without_shim(const struct recording *recording, uint32_t stack)
{
	uint32_t caller = stack == STACK_EMPTY ? stack : recording_stack(recording, stack)->caller;

	/* Without BPF, the shim is in a system call. */
	if (g_str_equal(innermost(recording, stack)->name, "syscall") &&
	    !g_strcmp0(innermost(recording, caller)->module, SHIM_FILE_NAME))
		stack = caller;
	while (stack != STACK_EMPTY &&
	       !g_strcmp0(innermost(recording, stack)->module, SHIM_FILE_NAME))
		stack = recording_stack(recording, stack)->caller;
	return stack;
}

static const char *string_in(struct recording *recording, const char *field, size_t size)
{
	char copy[HEAP_RECEIVER_BYTES + 1] = "";

	return recording_transient_string(recording, memcpy(copy, field, size));
}

static struct origin origin_of(struct allocation_tracker *tracker,
			       const struct heap_process *process, const struct image *image,
			       const struct heap_record *record, uint32_t stack)
{
	struct recording *recording = tracker->recording;
	/* The interpreter may not be known yet, but the process is then younger than the capture.
	 */
	bool is_starting = image->runtime && image->start_ns && record->tid == record->header.pid &&
			   !process->is_ending;
	struct origin_key key = { string_in(recording, record->receiver, sizeof(record->receiver)),
				  stack, is_starting };
	const struct operation *operation = g_hash_table_lookup(tracker->operations, &key);

	if (!operation) {
		struct operation found = operation_of(
			recording, stack, &(struct circumstances){ key.receiver, is_starting });

		if (g_hash_table_size(tracker->operations) == ORIGINS_CACHED_MAX)
			g_hash_table_remove_all(tracker->operations);
		g_hash_table_insert(tracker->operations, g_memdup2(&key, sizeof(key)),
				    (void *)(operation = g_memdup2(&found, sizeof(found))));
	}
	return (struct origin){
		string_in(recording, record->comm, sizeof(record->comm)), stack,
		record->old_address ? 0
				    : record->old_before_ns % HEAP_HALVINGS_LIMIT *
					      allocators_uses_shim(tracker->allocators, image->pid),
		*operation
	};
}

/* Memory that an allocator maps for itself is counted as it hands it out. */
static bool is_counted_later(const struct allocation_tracker *tracker, const struct image *image,
			     uint32_t stack, u64 size)
{
	const struct recording *recording = tracker->recording;
	bool by_shim = allocators_uses_shim(tracker->allocators, image->pid);
	const struct frame *caller =
		innermost(recording, by_shim || stack == STACK_EMPTY
					     ? stack
					     : recording_stack(recording, stack)->caller);

	if (operation_is_plumbing(caller->module) && !g_str_has_prefix(caller->module, "libc"))
		return true;
	return by_shim && caller->flags & FRAME_ENGINE && image->runtime &&
	       (image->runtime->type->id == RUNTIME_PYTHON
			? size % PYTHON_ARENA_GRAIN_BYTES == 0
			: tracker->options->shim.hooked & TRACE_OBJECTS &&
				  size <= RUBY_PAGE_MAX_BYTES);
}

/* A mapping that grows counts anew, if it is one that we know. */
static bool is_new_memory(struct allocation_tracker *tracker, struct heap_process *process,
			  const struct image *image, const struct heap_record *record,
			  uint32_t stack)
{
	if (record->event == HEAP_REMAPPED)
		return blocks_unmap(tracker->blocks, process, record->old_address,
				    record->old_before_ns);
	return record->event == HEAP_ALLOCATED ||
	       (record->event == HEAP_MAPPED &&
		!is_counted_later(tracker, image, stack, record->size));
}

static void take_event(struct allocation_tracker *tracker, struct heap_process *process,
		       const struct image *image, const struct heap_record *record, uint32_t stack,
		       uint64_t time_ns)
{
	struct blocks *blocks = tracker->blocks;
	uint64_t before_ns = record->old_before_ns - MIN(record->old_before_ns, tracker->start_ns);

	if (record->event == HEAP_ALLOCATED || record->event == HEAP_FREED)
		blocks_release(blocks, process, record->old_address, before_ns);
	if (record->event == HEAP_FREED) {
		blocks_release(blocks, process, record->address, G_MAXUINT64);
	} else if (record->event == HEAP_UNMAPPED) {
		/* Or the call is about to fail. */
		if (record->address % PAGE_BYTES == 0)
			blocks_unmap(blocks, process, record->address, record->size);
	} else if (record->event == HEAP_MOVED) {
		blocks_move(process, record->old_address, record->address);
	} else if (record->event == HEAP_ENDING) {
		process->is_ending = true;
	} else if (is_new_memory(tracker, process, image, record, stack)) {
		struct origin origin = origin_of(tracker, process, image, record, stack);
		bool is_reserve = !process->has_run_script && record->size >= RESERVE_MIN_BYTES &&
				  g_str_equal(origin.operation.type, "startup");

		process->has_run_script |= operation_is_scripted(&origin.operation);
		losses_add(tracker->recording, EVENTS_RESERVED,
			   is_reserve ? record->size >> 20 : 0);
		(record->event == HEAP_ALLOCATED ? blocks_allocate : blocks_map)(
			blocks, process, &origin, is_reserve ? 0 : record->address, record->size,
			time_ns);
	}
}

void allocation_tracker_take(void *context, const struct probe_event *probe_event)
{
	struct allocation_tracker *tracker = context;
	const struct heap_record *record = (const void *)probe_event->header;
	uint64_t time_ns = record->header.time_ns - MIN(record->header.time_ns, tracker->start_ns);
	struct heap_process *process = process_of(tracker, probe_event->image, time_ns);

	if (record->event == HEAP_EXITED) {
		g_array_append_vals(tracker->exits, record, 1);
		if (process->blocks.count && ++tracker->ended == 2)
			recording_add_note(tracker->recording,
					   "Live bytes include what each process still held as it "
					   "exited, and so may exceed the peak.");
		end_process(tracker, process, time_ns);
		return;
	}
	process->has_run |= record->phase == HEAP_PHASE_RUNNING;
	if (record->phase != HEAP_PHASE_UNKNOWN)
		process->is_ending = process->has_run && record->phase == HEAP_PHASE_OUTSIDE;
	/* Anything larger has not been allocated: the shim's calls are the process's to make. */
	if (record->size <= WEIGHT_MAX << 7)
		take_event(tracker, process, probe_event->image, record,
			   without_shim(tracker->recording, probe_event->stack), time_ns);
}

void allocation_tracker_add_process(const struct image *image, void *context)
{
	process_of(context, image, 0);
}

struct allocation_tracker *allocation_tracker_new(const struct heap_options *options,
						  struct probe_events *probe_events,
						  const struct allocators *allocators,
						  struct recording *recording, uint64_t start_ns)
{
	struct allocation_tracker *tracker = g_new(struct allocation_tracker, 1);

	*tracker = (struct allocation_tracker){
		options,
		probe_events,
		allocators,
		recording,
		start_ns,
		blocks_new(recording, options->shim.sample_bytes, options->live_blocks),
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
		g_hash_table_new_full(hash_origin, origins_equal, g_free, g_free),
		g_array_new(false, false, sizeof(struct record_header)),
		.ticks_per_point = 1
	};
	return tracker;
}

static void end_all(struct allocation_tracker *tracker, uint64_t time_ns)
{
	g_autoptr(GList) processes = g_hash_table_get_values(tracker->processes);

	for (const GList *at = processes; at; at = at->next)
		blocks_end_process(tracker->blocks, at->data, time_ns);
	g_hash_table_remove_all(tracker->processes);
}

void allocation_tracker_free(struct allocation_tracker *tracker)
{
	if (!tracker)
		return;
	end_all(tracker, 0);
	blocks_free(tracker->blocks);
	g_hash_table_unref(tracker->processes);
	g_hash_table_unref(tracker->operations);
	g_array_unref(tracker->exits);
	g_free(tracker);
}

static void thin_chart(struct allocation_tracker *tracker)
{
	struct trace *trace = &tracker->recording->trace;
	GArray *points = trace->tables[TABLE_MEMORY];

	/* Of each two, the higher stays. */
	for (guint index = 0; index < points->len / 2; index++) {
		const struct memory_row *pair =
			TRACE_ROW(trace, TABLE_MEMORY, memory_row, 2UL * index);

		*TRACE_ROW(trace, TABLE_MEMORY, memory_row, index) =
			pair[pair[1].live_bytes > pair[0].live_bytes];
	}
	g_array_set_size(points, points->len / 2);
	trace_touch(trace, TABLE_MEMORY, 0);
	tracker->ticks_per_point *= 2;
}

/* What an interpreter frees at shutdown still counts as live, so it also counts as resident. */
static u64 resident_bytes(struct heap_process *process)
{
	struct procfs_memory memory = { 0 };

	procfs_memory(process->pid, &memory);
	if (!process->is_ending || memory.rss_bytes > process->rss_bytes)
		process->rss_bytes = memory.rss_bytes;
	return process->rss_bytes;
}

void allocation_tracker_tick(struct allocation_tracker *tracker)
{
	GArray *points = tracker->recording->trace.tables[TABLE_MEMORY];
	uint64_t time_ns = clock_now_ns() - tracker->start_ns;
	struct memory_row point = { (int64_t)time_ns,
				    (int64_t)blocks_tick(tracker->blocks, time_ns) };
	g_autoptr(GList) processes = g_hash_table_get_values(tracker->processes);

	if (tracker->ticks++ % tracker->ticks_per_point)
		return;
	for (const GList *at = processes; at; at = at->next)
		point.rss_bytes += (int64_t)resident_bytes(at->data);
	if (g_array_append_val(points, point)->len == CHART_POINTS_MAX)
		thin_chart(tracker);
}

GArray *allocation_tracker_take_exits(struct allocation_tracker *tracker)
{
	GArray *exits = tracker->exits;

	tracker->exits = g_array_new(false, false, sizeof(struct record_header));
	return exits;
}

void allocation_tracker_finish(struct allocation_tracker *tracker, bool is_last)
{
	struct recording *recording = tracker->recording;

	if (g_hash_table_size(tracker->processes))
		allocation_tracker_tick(tracker);
	if (is_last)
		end_all(tracker, recording->metadata.duration_ns);
	blocks_finish(tracker->blocks, recording->metadata.duration_ns);
	if (heap_measure_of(recording) != HEAP_ALLOCATED_BYTES)
		heap_choose(recording, heap_measure_of(recording));
}

void allocation_tracker_renew(struct allocation_tracker *tracker, struct compaction *compaction)
{
	g_hash_table_remove_all(tracker->operations);
	tracker->ticks_per_point = 1;
	tracker->ended = 0;
	blocks_renew(tracker->blocks, compaction, tracker->recording->metadata.duration_ns);
}
