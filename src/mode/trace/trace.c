#include "mode/trace/trace.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file/mapping.h"
#include "base/procfs.h"
#include "inject/shim_loader.h"
#include "mode/trace/attach.h"
#include "mode/trace/cautions.h"
#include "process/discovery.h"
#include "recording/trace_losses.h"
#include "recording/trace_words.h"

/* The rings last this long at several million events a second. */
#define EVENTS_INTERVAL_NS (20 * NS_PER_MS)
#define DISCOVERY_INTERVAL_NS (200 * NS_PER_MS)
#define COUNTS_INTERVAL_NS (500 * NS_PER_MS)

struct tracer {
	struct driver driver; /* first, so that its functions can find the rest */
	struct trace_context trace_context;
	struct attacher attacher;
	struct discovery *discovery;
	uint64_t next_counts_ns, next_discovery_ns;
	unsigned int survivors, runtimes_seen;
	bool is_busy, has_stopped;
};

static void look_around(struct tracer *tracer, bool is_late)
{
	g_autoptr(GArray) pids = discovery_look(tracer->discovery);
	const struct capture_options *target = tracer->trace_context.options->target;

	for (guint index = 0; index < pids->len; index++) {
		pid_t pid = g_array_index(pids, pid_t, index);

		if (traced_processes_check(tracer->attacher.traced, pid) ||
		    (!is_late && target->pids && procfs_list_has(target->pids, pid))) {
			discovery_settle(tracer->discovery, pid);
			continue;
		}

		enum attach_result result = attach_running(&tracer->attacher, pid, is_late, NULL);

		if (result != ATTACH_NOTHING)
			discovery_settle(tracer->discovery, pid);
		if (result == ATTACH_FAILED && procfs_thread_is_alive(procfs_live_thread(pid)))
			trace_losses_add(tracer->trace_context.recording, SHORT_NOT_JOINED, 1);
		if (result == ATTACH_BARE)
			trace_losses_add(tracer->trace_context.recording, SHORT_BARE, 1);
		if (result == ATTACH_JOINED && is_late)
			trace_losses_add(tracer->trace_context.recording, SHORT_JOINED_LATE, 1);
	}
	tracer->next_discovery_ns = clock_now_ns() + DISCOVERY_INTERVAL_NS;
}

/* A launched program is known to be Ruby only once its shim has connected. */
static void caution_for_new_runtimes(struct tracer *tracer)
{
	const GPtrArray *runtimes = tracer->trace_context.recording->runtimes;

	for (; tracer->runtimes_seen < runtimes->len; tracer->runtimes_seen++)
		cautions_give(&tracer->trace_context, runtimes->pdata[tracer->runtimes_seen],
			      false);
}

static void settle(struct tracer *tracer)
{
	struct recording *recording = tracer->trace_context.recording;

	recording->metadata.taken = recording->reported;
	if (recording->metadata.slice_ns)
		recording_settle_samples(recording);
}

static void tracer_start(struct driver *driver)
{
	((struct tracer *)driver)->next_counts_ns = clock_now_ns() + COUNTS_INTERVAL_NS;
}

static bool tracer_step(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns)
{
	struct tracer *tracer = (struct tracer *)driver;
	struct attacher *attacher = &tracer->attacher;
	g_autofree int *all = g_new(int, fd_count + 2);

	all[0] = traced_processes_fd(attacher->traced);
	all[1] = attacher->shim_server ? shim_server_fd(attacher->shim_server) : -1;
	memcpy(all + 2, fds, fd_count * sizeof(*fds));
	until_ns = MIN(until_ns, clock_now_ns() + (tracer->is_busy ? 0 : EVENTS_INTERVAL_NS));
	if (attacher->capture)
		attacher->capture->step(attacher->capture, all, fd_count + 2, until_ns);
	else
		driver_wait(NULL, 0, all, fd_count + 2, until_ns);
	attach_greet(attacher);
	tracer->is_busy = traced_processes_take_events(attacher->traced);
	caution_for_new_runtimes(tracer);
	if (clock_now_ns() >= tracer->next_discovery_ns)
		look_around(tracer, true);
	if (clock_now_ns() < tracer->next_counts_ns)
		return false;
	traced_processes_take_counts(attacher->traced);
	sources_update(tracer->trace_context.sources);
	settle(tracer);
	tracer->next_counts_ns = clock_now_ns() + COUNTS_INTERVAL_NS;
	return true;
}

static char *tracer_describe_progress(const struct driver *driver)
{
	return trace_describe_counts(((const struct tracer *)driver)->trace_context.recording);
}

static bool tracer_has_had_target(const struct driver *driver)
{
	return traced_processes_has_had_any(((const struct tracer *)driver)->attacher.traced);
}

static unsigned int tracer_count_running(const struct driver *driver)
{
	const struct tracer *tracer = (const struct tracer *)driver;

	return tracer->has_stopped ? tracer->survivors
				   : traced_processes_count(tracer->attacher.traced);
}

static void tracer_stop(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;
	struct attacher *attacher = &tracer->attacher;

	if (attacher->capture)
		attacher->capture->stop(attacher->capture);
	attach_greet(attacher);
	traced_processes_take_events(attacher->traced);
	tracer->survivors = traced_processes_count(attacher->traced);
	tracer->has_stopped = true;
	/* With the doorway shut, no process that starts from now on is hooked. */
	attach_greet(attacher);
	g_clear_pointer(&attacher->shim_server, shim_server_free);
	traced_processes_close_all(attacher->traced);
	caution_for_new_runtimes(tracer);
	if (tracer->survivors)
		cautions_note_aftermath(&tracer->trace_context);
	trace_note_unfinished(tracer->trace_context.recording);
	settle(tracer);
}

static void tracer_finish(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;

	sources_finish(tracer->trace_context.sources);
	if (!traced_processes_has_had_any(tracer->attacher.traced))
		recording_add_note(tracer->trace_context.recording,
				   "Nothing was traced: no Python or Ruby ran that could load the "
				   "shim, and no program with probes.");
	tracer->trace_context.recording->metadata.complete = true;
}

static void tracer_free(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;

	shim_server_free(tracer->attacher.shim_server);
	traced_processes_free(tracer->attacher.traced);
	if (tracer->attacher.capture)
		tracer->attacher.capture->free(tracer->attacher.capture);
	g_clear_pointer(&tracer->discovery, discovery_free);
	sources_free(tracer->trace_context.sources);
	g_free(tracer->trace_context.directory);
	g_free(tracer);
}

static void describe(const struct shim_options *options, struct recording *recording)
{
	static const char *const units[] = { [TRACE_CALLS] = "self nanoseconds",
					     [TRACE_IMPORTS] = "import nanoseconds",
					     [TRACE_GC] = "pause nanoseconds",
					     [TRACE_OBJECTS] = "objects" };
	enum trace_kind graphed = counters_reader_graphed_kind(options);
	struct metadata *metadata = &recording->metadata;

	metadata->unit = units[graphed];
	metadata->period_ns = graphed != TRACE_OBJECTS;
	metadata->slice_ns = options->target->slice_ns ? COUNTS_INTERVAL_NS : 0;
	metadata->min_slice_ns =
		options->min_slice_ns == SHIM_NO_SLICES ? 0 : options->min_slice_ns;
	metadata->start_unix_ns = g_get_real_time() * 1000 - (clock_now_ns() - options->origin_ns);
}

/* A process that was named must be traced, unless it is only the way to its descendants. */
static bool attach_named(struct tracer *tracer, GError **error)
{
	const struct capture_options *target = tracer->trace_context.options->target;

	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		g_autoptr(GError) failure = NULL;
		enum attach_result result =
			attach_running(&tracer->attacher, g_array_index(target->pids, pid_t, index),
				       false, &failure);

		if (result == ATTACH_FAILED || (result == ATTACH_NOTHING && !target->children)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
	}
	return true;
}

static bool set_up(struct tracer *tracer, GError **error)
{
	const struct shim_options *options = tracer->trace_context.options;
	const struct capture_options *target = options->target;

	driver_raise_file_limit();
	if (options->shim_path &&
	    !(tracer->attacher.shim_server = shim_server_new(&options->settings, error)))
		return false;
	if (!(target->held ? attach_command(&tracer->attacher, error)
			   : attach_named(tracer, error)))
		return false;
	tracer->discovery = discovery_new(target, target->held && !tracer->attacher.capture);
	look_around(tracer, false);
	return true;
}

struct driver *tracer_new(const struct shim_options *options, struct recording *recording,
			  GError **error)
{
	const struct capture_options *target = options->target;
	struct tracer *tracer = g_new(struct tracer, 1);

	*tracer = (struct tracer){
		{ tracer_start, tracer_step, tracer_describe_progress, tracer_has_had_target,
		  tracer_count_running, tracer_stop, tracer_finish, tracer_free },
		{ options, recording, target->source_files ? sources_new(recording, false) : NULL,
		  target->pids && target->pids->len
			  ? procfs_directory(g_array_index(target->pids, pid_t, 0))
			  : NULL },
	};
	tracer->attacher = (struct attacher){ &tracer->trace_context,
					      traced_processes_new(&tracer->trace_context) };
	describe(options, recording);
	if (set_up(tracer, error))
		return &tracer->driver;
	tracer_free(&tracer->driver);
	return NULL;
}

char *tracer_private_shim(pid_t pid)
{
	g_autoptr(ModuleList) modules = modules_read(pid);
	const struct mapped_module *shim = modules ? inject_find_shim(modules) : NULL;

	if (!shim || !g_str_has_prefix(shim->path, "/memfd:"))
		return NULL;
	return mapping_link(pid, shim->code.address, shim->code.address + shim->code.size);
}
