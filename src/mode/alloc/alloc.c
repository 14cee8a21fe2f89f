#include "mode/alloc/alloc.h"

#include "base/clock.h"
#include "mode/alloc/allocation_tracker.h"
#include "mode/alloc/shims.h"

#define TICK_NS (100 * NS_PER_MS)

struct alloc_mode {
	const struct alloc_options *options;
	struct pipeline *pipeline;
	struct allocators *allocators; /* NULL if the backend has no uprobes */
	struct shims *shims; /* NULL without a shim */
	struct allocation_tracker *tracker; /* NULL before the start */
	GArray *exits; /* the struct record_header of each since the last step */
	uint64_t next_tick_ns;
};

static void configure(void *state, struct backend_config *config)
{
	config->features |= FEATURE_HEAP;
	config->sample_bytes = ((struct alloc_mode *)state)->options->shim.sample_bytes;
	config->kernel_stacks = false;
	config->slice_ns = config->slice_ns ? TICK_NS : 0;
}

/* Failing on a named process is an error. Any other is probed if injection fails. */
static bool attach_running(struct alloc_mode *mode, pid_t pid, GError **error)
{
	const GArray *named = mode->pipeline->config.target.pids;
	bool is_named = named && procfs_list_has(named, pid);

	if (mode->shims && !shims_inject(mode->shims, pid, is_named ? error : NULL) && is_named)
		return false;

	struct process *process = pipeline_find_process(mode->pipeline, pid);

	if (!process || allocators_follow(mode->allocators, process, false))
		return true;
	if (is_named)
		allocators_set_error(pid, error);
	else
		losses_add(mode->pipeline->recording, EVENTS_UNPROBED, 1);
	return !is_named;
}

static void list_process(struct process *process, void *pids)
{
	g_array_append_val(pids, process->pid);
}

static bool open_alloc(void *state, struct pipeline *pipeline, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	struct alloc_mode *mode = state;
	const struct alloc_options *options = mode->options;

	mode->pipeline = pipeline;
	heap_set_measure(pipeline->recording, options->measure);
	pipeline->recording->metadata.sample_bytes = options->shim.sample_bytes;
	if (pipeline->backend.probes.ops)
		mode->allocators = allocators_new(options, pipeline);
	if (options->shim.shim_path) {
		mode->shims = shims_new(options, pipeline, mode->allocators, error);
		if (!mode->shims)
			return false;
	}
	if (!mode->allocators)
		return true;
	if (pipeline->config.target.awaits_exec)
		return allocators_probe_command(mode->allocators, error);
	process_table_for_each(pipeline->processes, list_process, pids);
	for (guint index = 0; index < pids->len; index++)
		if (!attach_running(mode, g_array_index(pids, pid_t, index), error))
			return false;
	return true;
}

static void start(void *state)
{
	struct alloc_mode *mode = state;

	mode->tracker = allocation_tracker_new(mode->options, mode->pipeline, mode->allocators);
}

static void on_record(void *state, const struct record_header *header, size_t size)
{
	const struct heap_record *record = (const void *)header;
	struct resolved_stack stack = { STACK_EMPTY };
	struct alloc_mode *mode = state;

	if (header->type != RECORD_HEAP)
		return;
	/* The record of a free ends before its `stack`. */
	if (size == sizeof(*record) && record->stack &&
	    !dispatcher_find_stack(&mode->pipeline->dispatcher, (pid_t)header->pid, record->stack,
				   &stack))
		stack.loss = MISSED_NO_ROOM;
	losses_add(mode->pipeline->recording, stack.loss, 1);
	if (record->event == HEAP_EXITED)
		g_array_append_vals(mode->exits, header, 1);
	allocation_tracker_take(mode->tracker, record, stack.stack);
}

static void follow_process(struct process *process, void *state)
{
	struct alloc_mode *mode = state;

	/* Until its exec, a launched command is a copy of transect. */
	if (!process->image->start_ns && mode->pipeline->config.target.awaits_exec)
		return;
	if (!allocators_follow(mode->allocators, process, true))
		losses_add(mode->pipeline->recording, EVENTS_UNPROBED, 1);
}

/* Accepts new shims' connections, and probes the files that processes have mapped since. */
static void follow_processes(struct alloc_mode *mode)
{
	if (mode->shims)
		shims_accept(mode->shims);
	if (mode->allocators)
		process_table_for_each(mode->pipeline->processes, follow_process, mode);
}

/* Releases the probes and shims of the exited processes whose pid is, or is not, `reused`. */
static void release_exited(struct alloc_mode *mode, bool reused)
{
	for (guint index = 0; index < mode->exits->len; index++) {
		const struct record_header *end =
			&g_array_index(mode->exits, struct record_header, index);
		struct process *process = pipeline_find_process(mode->pipeline, (pid_t)end->pid);

		if (!process)
			continue;

		/* Without BPF, an exec is reported as an exit too. */
		bool has_successor = mode->allocators ? process->image->start_ns > end->time_ns
						      : !procfs_is_ending(process->pid);

		if (reused != has_successor)
			continue;
		if (mode->allocators)
			allocators_release(mode->allocators, process);
		if (mode->shims)
			shims_release(mode->shims, process);
	}
}

static void prepare_wait(void *state, struct poll_set *set)
{
	const struct alloc_mode *mode = state;

	poll_set_add(set, mode->shims ? shims_fd(mode->shims) : -1);
	poll_set_limit(set, mode->next_tick_ns);
}

static void step(void *state)
{
	struct alloc_mode *mode = state;

	/*
	 * An exited process whose pid has been reused is released before new shims are accepted.
	 * The others are released afterwards, since their own hello may still be queued.
	 */
	release_exited(mode, true);
	follow_processes(mode);
	release_exited(mode, false);
	g_array_set_size(mode->exits, 0);
	if (clock_now_ns() < mode->next_tick_ns)
		return;
	if (mode->shims)
		shims_hook_new_files(mode->shims);
	allocation_tracker_tick(mode->tracker);
	mode->next_tick_ns = clock_now_ns() + TICK_NS;
}

static void flush(void *state)
{
	struct alloc_mode *mode = state;

	if (mode->shims)
		shims_take_losses(mode->shims);
	allocation_tracker_finish(mode->tracker, false);
}

static void compact(void *state, struct compaction *compaction)
{
	allocation_tracker_begin_period(((struct alloc_mode *)state)->tracker, compaction);
}

static void stop(void *state)
{
	struct alloc_mode *mode = state;

	if (mode->allocators) {
		follow_processes(mode);
		allocators_finish(mode->allocators);
	}
	g_clear_pointer(&mode->shims, shims_free);
	allocation_tracker_finish(mode->tracker, true);
	recording_seal_samples(mode->pipeline->recording);
}

static void free_alloc(void *state)
{
	struct alloc_mode *mode = state;

	shims_free(mode->shims);
	allocation_tracker_free(mode->tracker);
	allocators_free(mode->allocators);
	g_array_unref(mode->exits);
	g_free(mode);
}

static u64 taken(void *state, const struct backend_totals *totals)
{
	return ((struct alloc_mode *)state)->pipeline->recording->reported;
}

static void set_rate_divisor(void *state, unsigned int divisor)
{
	shims_set_halvings(((struct alloc_mode *)state)->shims, g_bit_storage(divisor) - 1);
}

static char *describe_progress(void *state)
{
	return heap_describe_totals(((struct alloc_mode *)state)->pipeline->recording);
}

struct mode alloc_mode_new(const struct alloc_options *options)
{
	static const struct mode_ops ops = {
		.configure = configure,
		.open = open_alloc,
		.start = start,
		.on_record = on_record,
		.prepare_wait = prepare_wait,
		.step = step,
		.flush = flush,
		.compact = compact,
		.stop = stop,
		.free = free_alloc,
		.taken = taken,
		.set_rate_divisor = set_rate_divisor,
		.describe_progress = describe_progress,
	};
	struct alloc_mode mode = { options, .exits = g_array_new(false, false,
								 sizeof(struct record_header)) };

	return (struct mode){ &ops, g_memdup2(&mode, sizeof(mode)) };
}
