#include "pipeline/pipeline.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "recording/text/amount.h"

/* With the time that a collection takes, a recording's file is still committed every second. */
#define COLLECT_INTERVAL_NS (900 * NS_PER_MS)

#define FOR_EACH_MODE(pipeline, mode)                                                              \
	for (const struct mode *(mode) = (pipeline)->options->modes; (mode)->ops; (mode)++)

static void note_start(struct pipeline *pipeline, u64 start_ns)
{
	/* A backend that a mode opens later has a start of its own. */
	if (pipeline->start_ns)
		return;
	pipeline->start_ns = start_ns;
	pipeline->next_collect_ns = clock_now_ns() + pipeline->collect_interval_ns;
	pipeline->recording->metadata.start_unix_ns = g_get_real_time() * 1000;
	MODES_CALL(pipeline->options->modes, start);
}

/* For the events that show a thread before it has any sample. */
static void watch_thread(struct thread_names *names, const struct record_header *record)
{
	const struct thread_seen_record *seen = (const void *)record;
	const struct thread_snapshot *snapshot = (const void *)record;
	const struct thread_times_record *times = (const void *)record;

	if (record->type == RECORD_THREAD_SEEN && seen->is_starting)
		thread_names_watch(names, (pid_t)record->pid, (pid_t)seen->tid, true);
	else if (record->type == RECORD_THREAD_SEEN)
		thread_names_recheck(names, (pid_t)record->pid, (pid_t)seen->tid);
	else if (record->type == RECORD_THREAD_SNAPSHOT)
		thread_names_watch(names, (pid_t)snapshot->sample.key.pid,
				   (pid_t)snapshot->sample.key.tid, false);
	else if (record->type == RECORD_THREAD_TIMES && times->times.state != THREAD_ENDED)
		thread_names_watch(names, (pid_t)times->times.pid, (pid_t)times->times.tid, false);
}

static bool take_event(void *context, const struct record_header *record, size_t size)
{
	struct pipeline *pipeline = context;
	const struct loss_record *loss = (const void *)record;

	switch (record->type) {
	case RECORD_START:
		note_start(pipeline, record->time_ns);
		return true;
	case RECORD_STOP:
		pipeline->recording->metadata.duration_ns = record->time_ns - pipeline->start_ns;
		return true;
	case RECORD_LOSS:
		losses_add(pipeline->recording, loss->loss, loss->count);
		return true;
	case RECORD_NOTE:
		recording_add_note(pipeline->recording, ((const struct note_record *)record)->text);
		return true;
	default:
		watch_thread(pipeline->thread_names, record);
		return dispatcher_take(&pipeline->dispatcher, record, size);
	}
}

static void on_process_start(void *context, struct process *process, const struct process *parent)
{
	((struct pipeline *)context)->has_had_target |= process->pid != 0;
}

static void on_process_change(void *context, struct process *process)
{
	const struct loaded_runtime *runtimes = process->image->runtimes;

	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS && runtimes[slot].runtime; slot++)
		recording_add_runtime(((struct pipeline *)context)->recording,
				      runtimes[slot].runtime->name);
}

static void on_missing_code(void *context, u64 code, u64 stack)
{
	BACKEND_CALL(((struct pipeline *)context)->backend, resend, code, stack);
}

static void check_kernel_names(struct pipeline *pipeline)
{
	if (!pipeline->kernel_names || pipeline->has_checked_kernel_names)
		return;
	pipeline->has_checked_kernel_names = true;
	if (kernel_names_are_hidden(pipeline->kernel_names))
		g_message("the kernel hides its addresses, so kernel frames have no names\n"
			  "They need CAP_SYSLOG, and kernel.kptr_restrict below 2.");
}

static void drop_kernel_names(void *context)
{
	g_clear_pointer(&((struct pipeline *)context)->kernel_names, kernel_names_free);
}

static struct backend open_backend(struct pipeline *pipeline, GError **error)
{
	struct backend_context context = {
		&pipeline->config, pipeline->processes, { take_event, pipeline }, drop_kernel_names
	};

	return (pipeline->config.features ? pipeline->options->open_backend
					  : backend_open_idle)(&context, error);
}

/*
 * Listing the kernel's symbols takes about as long as verifying our BPF programs, so a thread does
 * it meanwhile. Only the samples of a running process gain by starting sooner, and can wait for
 * their names. A profile of the whole machine would show the listing itself.
 */
static bool open_backend_and_kernel_names(struct pipeline *pipeline, GError **error)
{
	const struct backend_config *config = &pipeline->config;
	bool names_first = !config->target.pids || config->target.awaits_exec ||
			   config->features & ~(FEATURE_TIMER | FEATURE_EVENT);

	if (pipeline->options->programs.list &&
	    (config->kernel_stacks || config->features & FEATURE_WAKERS))
		pipeline->kernel_names = kernel_names_new(pipeline->options->programs);
	if (pipeline->kernel_names && names_first)
		kernel_names_begin_loading(pipeline->kernel_names);
	pipeline->backend = open_backend(pipeline, error);
	if (!pipeline->backend.ops)
		return false;
	if (!pipeline->backend.ops->has_kernel_stacks)
		drop_kernel_names(pipeline);
	if (names_first)
		check_kernel_names(pipeline);
	return true;
}

static void open_symbolizer(struct pipeline *pipeline)
{
	const struct backend_config *config = &pipeline->config;
	pid_t pid = target_first_pid(&config->target);
	/* Script paths are shown relative to where the target runs. */
	g_autofree char *directory = pid ? procfs_directory(pid) : NULL;
	struct symbolizer_options naming = {
		.addresses = config->addresses,
		.source_lines = pipeline->options->source_lines,
		.source_files = pipeline->options->source_files,
		.directory = directory,
		.kernel = pipeline->kernel_names,
	};
	struct stack_builder_options building = {
		.user_stacks = config->user_stacks,
		.kernel_stacks = config->kernel_stacks && pipeline->kernel_names,
		.has_bpf_frames = config->features & ~FEATURE_TIMER,
		.on_missing_code = on_missing_code,
		.context = pipeline,
	};

	pipeline->symbolizer = symbolizer_new(pipeline->recording, pipeline->processes, &naming);
	pipeline->dispatcher = (struct dispatcher){
		.modes = pipeline->options->modes,
		.processes = pipeline->processes,
		.symbolizer = pipeline->symbolizer,
		.builder = stack_builder_new(pipeline->recording, pipeline->symbolizer, &building),
		.stacks = pipeline->stacks,
	};
}

/* Perf events, uprobes and open files all take descriptors, for each process or thread. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool open_parts(struct pipeline *pipeline, GError **error)
{
	MODES_CALL(pipeline->options->modes, configure, &pipeline->config);
	pipeline->recording->metadata.slice_ns = pipeline->config.slice_ns;
	raise_file_limit();
	if (!open_backend_and_kernel_names(pipeline, error))
		return false;
	open_symbolizer(pipeline);
	if (!pipeline->backend.ops->is_replay)
		pipeline->thread_names = thread_names_new(pipeline->recording, pipeline->processes);
	FOR_EACH_MODE(pipeline, mode)
		if (mode->ops->open && !mode->ops->open(mode->state, pipeline, error))
			return false;
	return true;
}

struct pipeline *pipeline_new(const struct pipeline_options *options, struct recording *recording,
			      GError **error)
{
	static const struct process_observer observer = { .on_start = on_process_start,
							  .on_change = on_process_change };
	struct pipeline *pipeline = g_new(struct pipeline, 1);

	*pipeline = (struct pipeline){ .config = options->config,
				       .recording = recording,
				       .processes = process_table_new(),
				       .collect_interval_ns = COLLECT_INTERVAL_NS,
				       .options = options };
	pipeline->observer_key =
		process_table_add_observer(pipeline->processes, &observer, pipeline);
	pipeline->stacks = stack_cache_new(pipeline->processes);
	if (!open_parts(pipeline, error))
		g_clear_pointer(&pipeline, pipeline_free);
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	MODES_CALL(pipeline->options->modes, free);
	if (pipeline->backend.ops)
		pipeline->backend.ops->free(pipeline->backend.state);
	stack_builder_free(pipeline->dispatcher.builder);
	dispatcher_clear(&pipeline->dispatcher);
	symbolizer_free(pipeline->symbolizer);
	kernel_names_free(pipeline->kernel_names);
	thread_names_free(pipeline->thread_names);
	stack_cache_free(pipeline->stacks);
	process_table_remove_observer(pipeline->processes, pipeline->observer_key);
	process_table_free(pipeline->processes);
	g_free(pipeline);
}

bool pipeline_open_backend(struct pipeline *pipeline, unsigned int features, GError **error)
{
	if (pipeline->config.features)
		return true;
	pipeline->config.features = features;

	struct backend backend = open_backend(pipeline, error);

	if (!backend.ops) {
		pipeline->config.features = 0;
		return false;
	}
	pipeline->backend.ops->free(pipeline->backend.state);
	pipeline->backend = backend;
	if (pipeline->start_ns)
		backend.ops->start(backend.state);
	return true;
}

void pipeline_start(struct pipeline *pipeline)
{
	/* Before the backend raises this thread's priority, which a new thread would inherit. */
	if (pipeline->kernel_names)
		kernel_names_begin_loading(pipeline->kernel_names);
	pipeline->backend.ops->start(pipeline->backend.state);
}

static struct backend_totals read_totals(const struct pipeline *pipeline)
{
	struct backend_totals totals = { 0 };

	BACKEND_CALL(pipeline->backend, read_totals, &totals);
	return totals;
}

/* After the backend has emitted all that it had counted. */
static void update_recording(struct pipeline *pipeline)
{
	struct metadata *metadata = &pipeline->recording->metadata;

	dispatcher_release_pending(&pipeline->dispatcher);
	pipeline->previous_totals = pipeline->totals;
	pipeline->totals = read_totals(pipeline);
	MODES_CALL(pipeline->options->modes, collect);
	/* While the timers run, the backend's totals are ahead of what has arrived. */
	recording_update_taken(pipeline->recording);
	metadata->spent_in_kernel_ns +=
		pipeline->totals.measured_ns - pipeline->previous_totals.measured_ns;
	metadata->counted_in_kernel =
		MIN(pipeline->totals.counted_in_kernel - pipeline->counted_in_earlier_periods,
		    metadata->taken);
}

/* What may have been written to a file must not be merged later. */
static void seal_recording(struct pipeline *pipeline)
{
	thread_names_update(pipeline->thread_names, pipeline->has_stopped);
	timeline_seal(&pipeline->recording->timeline);
	/* Without time, samples go on merging, so that memory does not grow with the duration. */
	if (pipeline->config.slice_ns)
		recording_seal_samples(pipeline->recording);
}

static bool collect(struct pipeline *pipeline, bool may_postpone)
{
	pipeline->next_collect_ns = clock_now_ns() + pipeline->collect_interval_ns;

	symbolizer_update(pipeline->symbolizer);
	if (pipeline->kernel_names && kernel_names_are_loaded(pipeline->kernel_names))
		check_kernel_names(pipeline);
	if (thread_names_refresh(pipeline->thread_names))
		may_postpone = false;
	if (!pipeline->backend.ops->collect(pipeline->backend.state, may_postpone))
		return false;
	pipeline->recording->metadata.duration_ns = pipeline_now_ns(pipeline) - pipeline->start_ns;
	update_recording(pipeline);
	return true;
}

bool pipeline_step(struct pipeline *pipeline, struct poll_set *set)
{
	poll_set_limit(set, pipeline->next_collect_ns);
	MODES_CALL(pipeline->options->modes, prepare_wait, set);
	thread_names_prepare_wait(pipeline->thread_names, set);
	pipeline->backend.ops->wait(pipeline->backend.state, set);
	BACKEND_CALL(pipeline->backend, update);
	if (!symbolizer_kernel_would_wait(pipeline->symbolizer))
		dispatcher_release_pending(&pipeline->dispatcher);
	BACKEND_CALL(pipeline->backend, drain);
	thread_names_step(pipeline->thread_names);

	bool is_new = clock_now_ns() >= pipeline->next_collect_ns &&
		      collect(pipeline, !pipeline->config.slice_ns);

	MODES_CALL(pipeline->options->modes, step);
	if (is_new)
		seal_recording(pipeline);
	return is_new;
}

/* Returns false if no mode counts what was taken. */
static bool sum_taken(const struct pipeline *pipeline, const struct backend_totals *totals,
		      u64 *sum)
{
	bool is_counted = false;

	*sum = 0;
	FOR_EACH_MODE(pipeline, mode) {
		if (mode->ops->taken) {
			*sum += mode->ops->taken(mode->state, totals);
			is_counted = true;
		}
	}
	return is_counted;
}

void pipeline_stop(struct pipeline *pipeline)
{
	u64 taken;

	pipeline->backend.ops->stop(pipeline->backend.state);
	pipeline->has_stopped = true;
	update_recording(pipeline);
	check_kernel_names(pipeline);
	MODES_CALL(pipeline->options->modes, stop);
	seal_recording(pipeline);
	if (sum_taken(pipeline, &pipeline->totals, &taken))
		pipeline->recording->metadata.taken = taken;
}

void pipeline_finish(struct pipeline *pipeline)
{
	symbolizer_finish(pipeline->symbolizer);
	MODES_CALL(pipeline->options->modes, finish);
	pipeline->recording->metadata.complete = true;
}

void pipeline_flush(struct pipeline *pipeline)
{
	/* Collecting drops the names of unmapped JIT code, so waiting samples are named first. */
	BACKEND_CALL(pipeline->backend, drain);
	/* The kernel describes each stack again, so those that do not recur can be dropped. */
	stack_cache_age(pipeline->stacks);
	BACKEND_CALL(pipeline->backend, resend_all_stacks);
	collect(pipeline, false);
	seal_recording(pipeline);
	MODES_CALL(pipeline->options->modes, flush);
}

void pipeline_compact(struct pipeline *pipeline, bool is_new_period)
{
	struct compaction *compaction = compaction_begin(pipeline->recording);

	if (is_new_period)
		pipeline->counted_in_earlier_periods = pipeline->totals.counted_in_kernel;
	stack_cache_compact(pipeline->stacks, compaction);
	MODES_CALL(pipeline->options->modes, compact, compaction);
	compaction_end(compaction);
	thread_names_compact(pipeline->thread_names);
}

void pipeline_set_rate_divisor(struct pipeline *pipeline, unsigned int divisor)
{
	if (pipeline->config.features & FEATURE_TIMER)
		BACKEND_CALL(pipeline->backend, set_rate_divisor, divisor);
	MODES_CALL(pipeline->options->modes, set_rate_divisor, divisor);
}

uint64_t pipeline_kernel_cost_ns(const struct pipeline *pipeline)
{
	return read_totals(pipeline).cost_ns;
}

char *pipeline_describe_progress(const struct pipeline *pipeline)
{
	struct backend_totals totals = read_totals(pipeline);
	u64 taken;

	FOR_EACH_MODE(pipeline, mode)
		if (mode->ops->describe_progress)
			return mode->ops->describe_progress(mode->state);
	sum_taken(pipeline, &totals, &taken);
	return amount_in_unit(recording_unit(pipeline->recording), taken);
}

bool pipeline_has_had_target(const struct pipeline *pipeline)
{
	FOR_EACH_MODE(pipeline, mode)
		if (mode->ops->has_had_target)
			return mode->ops->has_had_target(mode->state);
	return pipeline->has_had_target;
}

unsigned int pipeline_count_running(const struct pipeline *pipeline)
{
	FOR_EACH_MODE(pipeline, mode)
		if (mode->ops->count_running)
			return mode->ops->count_running(mode->state);
	return pipeline->backend.ops->count_running(pipeline->backend.state);
}

struct process *pipeline_find_process(struct pipeline *pipeline, pid_t pid)
{
	BACKEND_CALL(pipeline->backend, update);
	return process_table_find(pipeline->processes, pid);
}

void pipeline_read_mappings(struct pipeline *pipeline, pid_t pid)
{
	struct process *process = process_table_find(pipeline->processes, pid);

	if (!pipeline->config.features && process && !process->has_exited &&
	    !process->image->space.regions->len)
		process_table_read_maps(pipeline->processes, process, 0, 0);
}

uint64_t pipeline_now_ns(const struct pipeline *pipeline)
{
	const struct backend *backend = &pipeline->backend;

	return backend->ops->now_ns ? backend->ops->now_ns(backend->state) : clock_now_ns();
}

uint32_t pipeline_add_thread(struct pipeline *pipeline, pid_t pid, pid_t tid,
			     const char comm[COMM_BYTES])
{
	struct process_info process = process_describe(process_table_get(pipeline->processes, pid));
	char name[COMM_BYTES + 1] = "";

	memcpy(name, comm, COMM_BYTES);
	/* The process ended before /proc was read. Its name is its main thread's. */
	if (!process.name && pid == tid)
		process.name = name;

	return recording_add_thread(
		pipeline->recording,
		&(struct thread){
			.name = name,
			.pid = pid,
			.tid = tid,
			.process = pid ? &process : NULL,
			.script_name = thread_names_get(pipeline->thread_names, pid, tid, name) });
}
