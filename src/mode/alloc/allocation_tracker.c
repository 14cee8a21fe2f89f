#include "mode/alloc/allocation_tracker.h"

#include "base/procfs.h"
#include "mode/alloc/blocks.h"
#include "recording/heap.h"
#include "recording/intern/keys.h"
#include "recording/losses.h"
#include "recording/view.h"

/* An interpreter may map hundreds of MiB as it starts, which would hide all else that is live. */
#define RESERVE_MIN_BYTES (8 << 20)

#define CHART_POINTS_MAX 4096
#define ORIGINS_CACHED_MAX 262144

struct origin_key {
	const char *receiver;
	uint32_t stack, is_starting;
};

struct allocation_tracker {
	const struct alloc_options *options;
	struct pipeline *pipeline;
	const struct allocators *allocators;
	struct recording *recording;
	uint64_t start_ns;
	struct blocks *blocks;
	unsigned int key; /* of struct heap_process */
	GHashTable *sites; /* by struct origin_key */
	uint64_t ticks, ticks_per_point, ended;
};

DEFINE_KEY(origin, sizeof(struct origin_key))

static bool uses_shim(const struct allocation_tracker *tracker, pid_t pid)
{
	return allocators_uses_shim(tracker->allocators,
				    process_table_find(tracker->pipeline->processes, pid));
}

/* `time_ns` counts from the start, as everywhere in this file. */
static void end_process(struct allocation_tracker *tracker, struct process *entry, uint64_t time_ns)
{
	g_autofree struct heap_process *process = process_state(entry, tracker->key);
	struct backend_probes probes = tracker->pipeline->backend.probes;

	if (!tracker->pipeline->has_stopped && tracker->options->shim.sample_bytes &&
	    !uses_shim(tracker, entry->pid)) {
		MAP_FOR_EACH(&process->blocks, slot)
			probes.ops->forget_block(probes.state, entry->pid, slot->key);
	}
	blocks_end_process(tracker->blocks, process, time_ns);
	process_set_state(entry, tracker->key, NULL);
}

/* For a process whose HEAP_EXITED record was lost. */
static void on_remove(void *context, struct process *entry, void *process)
{
	struct allocation_tracker *tracker = context;

	end_process(tracker, entry, tracker->recording->metadata.duration_ns);
}

/* An exec ends the blocks of the previous image. */
static struct heap_process *process_of(struct allocation_tracker *tracker, struct process *entry,
				       const struct image *image, uint64_t time_ns)
{
	struct heap_process *process = process_state(entry, tracker->key);

	if (process && process->start_ns >= image->start_ns)
		return process;
	if (process)
		end_process(tracker, entry, time_ns);
	process =
		g_memdup2(&(struct heap_process){ image->pid, image->start_ns }, sizeof(*process));
	return process_set_state(entry, tracker->key, process);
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
	/* Only a process that is younger than the capture can be seen starting up. */
	bool is_starting = image->runtimes[0].runtime && image->start_ns &&
			   record->tid == record->header.pid && !process->is_ending;
	struct origin_key key = { string_in(recording, record->receiver, sizeof(record->receiver)),
				  stack, is_starting };
	const struct allocation_site *site = g_hash_table_lookup(tracker->sites, &key);

	if (!site) {
		struct allocation_site found =
			allocation_site_of(recording, stack, key.receiver, is_starting);

		if (g_hash_table_size(tracker->sites) == ORIGINS_CACHED_MAX)
			g_hash_table_remove_all(tracker->sites);
		g_hash_table_insert(tracker->sites, g_memdup2(&key, sizeof(key)),
				    (void *)(site = g_memdup2(&found, sizeof(found))));
	}

	const char *comm = string_in(recording, record->comm, sizeof(record->comm));
	const char *script_name = thread_names_get(tracker->pipeline->thread_names, image->pid,
						   (pid_t)record->tid, comm);

	return (struct origin){ comm, recording_transient_string(recording, script_name), stack,
				record->old_address ? 0
						    : record->halvings % HEAP_HALVINGS_LIMIT *
							      uses_shim(tracker, image->pid),
				*site };
}

/* Memory that an allocator maps for itself is counted later, as it is allocated from. */
static bool is_counted_later(const struct allocation_tracker *tracker, const struct image *image,
			     uint32_t stack, u64 size)
{
	const struct recording *recording = tracker->recording;
	bool by_shim = uses_shim(tracker, image->pid);
	const struct frame *caller =
		innermost(recording, by_shim || stack == STACK_EMPTY
					     ? stack
					     : recording_stack(recording, stack)->caller);

	if (module_is_allocator(caller->module) && !g_str_has_prefix(caller->module, "libc"))
		return true;

	const struct runtime *runtime = image->runtimes[0].runtime;
	const struct runtime_type *type = runtime ? runtime->type : NULL;

	return by_shim && caller->flags & FRAME_INTERPRETER && type && type->is_sampled_arena &&
	       type->is_sampled_arena(size, tracker->options->shim.hooked & TRACE_OBJECTS);
}

/* A mapping that mremap moves or resizes counts as a new one, if the old one was tracked. */
static bool is_new_memory(struct allocation_tracker *tracker, struct heap_process *process,
			  const struct image *image, const struct heap_record *record,
			  uint32_t stack)
{
	if (record->event == HEAP_REMAPPED)
		return blocks_unmap(tracker->blocks, process, record->old_address,
				    record->old_size);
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
		/* With an unaligned address, munmap is about to fail. */
		if (record->address % PAGE_BYTES == 0)
			blocks_unmap(blocks, process, record->address, record->size);
	} else if (record->event == HEAP_MOVED) {
		blocks_move(process, record->old_address, record->address);
	} else if (record->event == HEAP_ENDING) {
		process->is_ending = true;
	} else if (is_new_memory(tracker, process, image, record, stack)) {
		struct origin origin = origin_of(tracker, process, image, record, stack);
		bool is_reserve = !process->has_run_script && record->size >= RESERVE_MIN_BYTES &&
				  g_str_equal(origin.site.type, "startup");

		process->has_run_script |= allocation_site_is_script(&origin.site);
		losses_add(tracker->recording, EVENTS_RESERVED,
			   is_reserve ? record->size >> 20 : 0);
		(record->event == HEAP_ALLOCATED ? blocks_allocate : blocks_map)(
			blocks, process, &origin, is_reserve ? 0 : record->address, record->size,
			time_ns);
	}
}

void allocation_tracker_take(struct allocation_tracker *tracker, const struct heap_record *record,
			     uint32_t stack)
{
	struct process *entry =
		process_table_get(tracker->pipeline->processes, (pid_t)record->header.pid);
	const struct image *image = process_image_at(entry, record->header.time_ns);
	uint64_t time_ns = record->header.time_ns - MIN(record->header.time_ns, tracker->start_ns);
	struct heap_process *process = process_of(tracker, entry, image, time_ns);

	if (record->event == HEAP_EXITED) {
		if (process->blocks.count && ++tracker->ended == 2)
			recording_add_note(tracker->recording,
					   "Live bytes include what each process still held as it "
					   "exited, and so may exceed the peak.");
		end_process(tracker, entry, time_ns);
		return;
	}
	if (!process->is_described) {
		struct process_info info = process_describe(entry);

		process->is_described = recording_add_process(tracker->recording, &info);
	}
	process->has_run |= record->phase == HEAP_PHASE_RUNNING;
	if (record->phase != HEAP_PHASE_UNKNOWN)
		process->is_ending = process->has_run && record->phase == HEAP_PHASE_OUTSIDE;
	/* A larger size is bogus: the process can call the shim with any arguments. */
	if (record->size <= WEIGHT_MAX << 7)
		take_event(tracker, process, image, record, without_shim(tracker->recording, stack),
			   time_ns);
}

/* Makes a running process's resident memory count even before it allocates. */
static void add_running(struct process *process, void *tracker)
{
	process_of(tracker, process, process->image, 0);
}

struct allocation_tracker *allocation_tracker_new(const struct alloc_options *options,
						  struct pipeline *pipeline,
						  const struct allocators *allocators)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct allocation_tracker *tracker = g_new(struct allocation_tracker, 1);

	*tracker = (struct allocation_tracker){
		.options = options,
		.pipeline = pipeline,
		.allocators = allocators,
		.recording = pipeline->recording,
		.start_ns = pipeline->start_ns,
		.blocks = blocks_new(pipeline->recording, options->shim.sample_bytes,
				     options->live_blocks),
		.key = process_table_add_observer(pipeline->processes, &observer, tracker),
		.sites = g_hash_table_new_full(origin_hash, origin_equal, g_free, g_free),
		.ticks_per_point = 1,
	};
	if (!pipeline->config.target.awaits_exec)
		process_table_for_each(pipeline->processes, add_running, tracker);
	return tracker;
}

void allocation_tracker_free(struct allocation_tracker *tracker)
{
	if (!tracker)
		return;
	process_table_remove_observer(tracker->pipeline->processes, tracker->key);
	blocks_free(tracker->blocks);
	g_hash_table_unref(tracker->sites);
	g_free(tracker);
}

static void halve_chart(struct allocation_tracker *tracker)
{
	struct trace *trace = &tracker->recording->trace;
	GArray *points = trace->tables[TABLE_MEMORY];

	/* Of each two points, the higher stays. */
	for (guint index = 0; index < points->len / 2; index++) {
		const struct memory_row *pair =
			TRACE_ROW(trace, TABLE_MEMORY, memory_row, 2UL * index);

		*TRACE_ROW(trace, TABLE_MEMORY, memory_row, index) =
			pair[pair[1].live_bytes > pair[0].live_bytes];
	}
	g_array_set_size(points, points->len / 2);
	trace_mark_dirty_from(trace, TABLE_MEMORY, 0);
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
	uint64_t time_ns = pipeline_now_ns(tracker->pipeline) - tracker->start_ns;
	struct memory_row point = { (int64_t)time_ns,
				    (int64_t)blocks_tick(tracker->blocks, time_ns) };
	g_autoptr(GPtrArray) processes =
		process_table_list(tracker->pipeline->processes, tracker->key);

	if (tracker->ticks++ % tracker->ticks_per_point)
		return;
	for (guint index = 0; index < processes->len; index++)
		point.rss_bytes += (int64_t)resident_bytes(
			process_state(processes->pdata[index], tracker->key));
	if (g_array_append_val(points, point)->len == CHART_POINTS_MAX)
		halve_chart(tracker);
}

void allocation_tracker_finish(struct allocation_tracker *tracker, bool is_last)
{
	struct recording *recording = tracker->recording;
	g_autoptr(GPtrArray) processes =
		process_table_list(tracker->pipeline->processes, tracker->key);

	if (processes->len)
		allocation_tracker_tick(tracker);
	for (guint index = 0; is_last && index < processes->len; index++)
		end_process(tracker, processes->pdata[index], recording->metadata.duration_ns);
	blocks_finish(tracker->blocks, recording->metadata.duration_ns);
	if (heap_measure_of(recording) != HEAP_ALLOCATED_BYTES)
		heap_select_measure(recording, heap_measure_of(recording));
}

void allocation_tracker_begin_period(struct allocation_tracker *tracker,
				     struct compaction *compaction)
{
	g_hash_table_remove_all(tracker->sites);
	tracker->ticks_per_point = 1;
	tracker->ended = 0;
	blocks_begin_period(tracker->blocks, compaction, tracker->recording->metadata.duration_ns);
}
