#include "mode/trace/trace.h"

#include "base/clock.h"
#include "base/file/mapping.h"
#include "inject/shim_loader.h"
#include "mode/trace/attach.h"
#include "mode/trace/cautions.h"
#include "process/discovery.h"
#include "recording/text/trace_summary.h"
#include "recording/trace_losses.h"

/* The shims' rings last this long at several million events a second. */
#define EVENTS_INTERVAL_NS (20 * NS_PER_MS)
#define DISCOVERY_INTERVAL_NS (200 * NS_PER_MS)
#define COUNTS_INTERVAL_NS (500 * NS_PER_MS)

struct trace_mode {
	struct trace_context context;
	struct attacher attacher;
	struct discovery *discovery;
	uint64_t next_discovery_ns;
	unsigned int still_running, runtimes_seen;
	bool source_files, is_busy;
};

static void attach_discovered(struct trace_mode *mode, bool is_late)
{
	struct pipeline *pipeline = mode->attacher.pipeline;
	const GArray *named = pipeline->config.target.pids;
	g_autoptr(GPtrArray) processes =
		discovery_poll(mode->discovery, !pipeline->config.features);

	for (guint index = 0; index < processes->len; index++) {
		struct process *process = processes->pdata[index];
		pid_t pid = process->pid;

		if (traced_processes_has_same_image(mode->attacher.traced, pid) ||
		    (!is_late && named && procfs_list_has(named, pid))) {
			discovery_dismiss(mode->discovery, process);
			continue;
		}

		enum attach_result result = attach_running(&mode->attacher, pid, is_late, NULL);

		if (result != ATTACH_NOTHING)
			discovery_dismiss(mode->discovery, process);
		if (result == ATTACH_FAILED && procfs_thread_is_alive(procfs_live_thread(pid)))
			trace_losses_add(pipeline->recording, TRACE_LOSS_NOT_ATTACHED, 1);
		if (result == ATTACH_NO_SHIM)
			trace_losses_add(pipeline->recording, TRACE_LOSS_NO_SHIM, 1);
		if (result == ATTACH_DONE && is_late)
			trace_losses_add(pipeline->recording, TRACE_LOSS_ATTACHED_LATE, 1);
	}
	mode->next_discovery_ns = clock_now_ns() + DISCOVERY_INTERVAL_NS;
}

/* A launched program's interpreter is known only once its shim has connected. */
static void warn_about_new_runtimes(struct trace_mode *mode)
{
	const GPtrArray *runtimes = mode->context.recording->runtimes;

	for (; mode->runtimes_seen < runtimes->len; mode->runtimes_seen++)
		cautions_give(&mode->context, runtimes->pdata[mode->runtimes_seen], false);
}

/* A trace needs no backend feature, and so no privilege, until it has to use USDT probes. */
static void configure(void *state, struct backend_config *config)
{
	config->kind = BACKEND_BPF;
	config->kernel_stacks = config->addresses = false;
	config->slice_ns = config->slice_ns ? COUNTS_INTERVAL_NS : 0;
}

static void describe(const struct shim_options *options, struct recording *recording)
{
	static const enum unit_kind units[] = { [TRACE_CALLS] = UNIT_SELF_NS,
						[TRACE_IMPORTS] = UNIT_IMPORT_NS,
						[TRACE_GC] = UNIT_PAUSE_NS,
						[TRACE_OBJECTS] = UNIT_OBJECTS };
	enum trace_kind graphed = counters_reader_graphed_kind(options);
	struct metadata *metadata = &recording->metadata;

	recording_set_unit(recording, units[graphed]);
	metadata->period_ns = graphed != TRACE_OBJECTS;
	metadata->min_slice_ns =
		options->min_slice_ns == SHIM_NO_SLICES ? 0 : options->min_slice_ns;
}

/* A named process must be traced, unless it has nothing to trace and its children are followed. */
static bool attach_named(struct trace_mode *mode, const struct target *target, GError **error)
{
	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		g_autoptr(GError) failure = NULL;
		enum attach_result result =
			attach_running(&mode->attacher, g_array_index(target->pids, pid_t, index),
				       false, &failure);

		if (result == ATTACH_FAILED || (result == ATTACH_NOTHING && !target->children)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
	}
	return true;
}

static bool open_trace(void *state, struct pipeline *pipeline, GError **error)
{
	struct trace_mode *mode = state;
	struct trace_context *context = &mode->context;
	const struct target *target = &pipeline->config.target;

	pipeline->collect_interval_ns = COUNTS_INTERVAL_NS;
	context->recording = pipeline->recording;
	context->pipeline = pipeline;
	if (mode->source_files)
		context->sources = sources_new(pipeline->recording, pipeline->processes, false);
	if (target_first_pid(target))
		context->directory = procfs_directory(target_first_pid(target));
	mode->attacher = (struct attacher){ context, traced_processes_new(context, pipeline),
					    .pipeline = pipeline };
	describe(context->options, pipeline->recording);
	if (context->options->shim_path) {
		mode->attacher.shim_server = shim_server_new(&context->options->settings, error);
		if (!mode->attacher.shim_server)
			return false;
	}
	if (!(target->awaits_exec ? attach_command(&mode->attacher, error)
				  : attach_named(mode, target, error)))
		return false;
	mode->discovery = discovery_new(pipeline->processes, target,
					target->awaits_exec && !pipeline->config.features);
	attach_discovered(mode, false);
	return true;
}

/* A trace's times count from when the shims' clock was set, which was earlier. */
static void start(void *state)
{
	const struct trace_context *context = &((struct trace_mode *)state)->context;

	context->recording->metadata.start_unix_ns =
		g_get_real_time() * 1000 - (clock_now_ns() - context->options->origin_ns);
}

static void on_record(void *state, const struct record_header *header, size_t size)
{
	const struct probe_record *record = (const void *)header;
	struct attacher *attacher = &((struct trace_mode *)state)->attacher;
	struct pipeline *pipeline = attacher->pipeline;
	struct resolved_stack stack = { STACK_EMPTY };

	if (header->type != RECORD_PROBE)
		return;
	if (record->stack && !dispatcher_find_stack(&pipeline->dispatcher, (pid_t)header->pid,
						    record->stack, &stack))
		stack.loss = MISSED_NO_ROOM;
	/* To a trace, only the script frames matter. */
	if (stack.loss == MISSED_NO_ROOM || stack.loss >= PARTIAL_SCRIPT_CHANGING)
		losses_add(pipeline->recording, stack.loss, 1);
	losses_add(pipeline->recording, EVENTS_PROBE_EVENTS_UNREADABLE, record->is_unreadable);
	traced_processes_take_probe(attacher->traced, record, size, stack.stack);
}

static void prepare_wait(void *state, struct poll_set *set)
{
	const struct trace_mode *mode = state;
	const struct attacher *attacher = &mode->attacher;

	poll_set_add(set, traced_processes_fd(attacher->traced));
	poll_set_add(set, attacher->shim_server ? shim_server_fd(attacher->shim_server) : -1);
	poll_set_limit(set, clock_now_ns() + (mode->is_busy ? 0 : EVENTS_INTERVAL_NS));
}

static void take_events(struct trace_mode *mode)
{
	attach_accept_shims(&mode->attacher);
	mode->is_busy = traced_processes_take_events(mode->attacher.traced);
}

static void step(void *state)
{
	struct trace_mode *mode = state;

	take_events(mode);
	warn_about_new_runtimes(mode);
	if (clock_now_ns() >= mode->next_discovery_ns)
		attach_discovered(mode, true);
}

static void collect(void *state)
{
	struct trace_mode *mode = state;

	/* First, so that a process which has exited is not counted up to now. */
	take_events(mode);
	if (mode->attacher.pipeline->has_stopped)
		return;
	traced_processes_take_counts(mode->attacher.traced);
	sources_update(mode->context.sources);
}

static void stop(void *state)
{
	struct trace_mode *mode = state;
	struct attacher *attacher = &mode->attacher;

	mode->still_running = traced_processes_count(attacher->traced);
	/* Close the shim server first, so that new processes are not hooked. */
	attach_accept_shims(attacher);
	g_clear_pointer(&attacher->shim_server, shim_server_free);
	traced_processes_close_all(attacher->traced);
	warn_about_new_runtimes(mode);
	if (mode->still_running)
		cautions_add_final_notes(&mode->context);
	trace_note_unfinished(mode->context.recording);
}

static void finish(void *state)
{
	struct trace_mode *mode = state;
	g_autofree char *titles = runtime_list_titles("or");
	g_autofree char *note = g_strdup_printf("Nothing was traced: no %s ran that could load the "
						"shim, and no program with probes.",
						titles);

	sources_finish(mode->context.sources);
	if (!traced_processes_has_had_any(mode->attacher.traced))
		recording_add_note(mode->context.recording, note);
}

static void free_trace(void *state)
{
	struct trace_mode *mode = state;

	shim_server_free(mode->attacher.shim_server);
	g_clear_pointer(&mode->attacher.traced, traced_processes_free);
	g_clear_pointer(&mode->discovery, discovery_free);
	sources_free(mode->context.sources);
	g_free(mode->context.directory);
	g_free(mode);
}

static u64 taken(void *state, const struct backend_totals *totals)
{
	return ((struct trace_mode *)state)->context.recording->reported;
}

static char *describe_progress(void *state)
{
	return trace_describe_counts(((struct trace_mode *)state)->context.recording);
}

static bool has_had_target(void *state)
{
	return traced_processes_has_had_any(((struct trace_mode *)state)->attacher.traced);
}

static unsigned int count_running(void *state)
{
	const struct trace_mode *mode = state;

	return mode->attacher.pipeline->has_stopped ? mode->still_running
						    : traced_processes_count(mode->attacher.traced);
}

struct mode trace_mode_new(const struct shim_options *options, bool source_files)
{
	static const struct mode_ops ops = {
		.configure = configure,
		.open = open_trace,
		.start = start,
		.on_record = on_record,
		.prepare_wait = prepare_wait,
		.step = step,
		.collect = collect,
		.stop = stop,
		.finish = finish,
		.free = free_trace,
		.taken = taken,
		.describe_progress = describe_progress,
		.has_had_target = has_had_target,
		.count_running = count_running,
	};
	struct trace_mode mode = { .context.options = options, .source_files = source_files };

	return (struct mode){ &ops, g_memdup2(&mode, sizeof(mode)) };
}

char *trace_find_private_shim(pid_t pid)
{
	g_autoptr(ModuleList) modules = modules_read(pid);
	const struct mapped_module *shim = modules ? inject_find_shim(modules) : NULL;

	if (!shim || !g_str_has_prefix(shim->path, "/memfd:"))
		return NULL;
	return mapping_link(pid, shim->code.address, shim->code.address + shim->code.size);
}
