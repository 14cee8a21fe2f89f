#include "trace/tracer.h"

#include <unistd.h>

#include "process/clock.h"
#include "process/mapping.h"
#include "process/procfs.h"
#include "recording/trace_words.h"
#include "trace/approach.h"
#include "trace/cautions.h"
#include "trace/inject.h"
#include "trace/scout.h"
#include "trace/shortfalls.h"

/* The rings last this long at several million events a second. */
#define EVENTS_INTERVAL_NS (20 * NS_PER_MS)
#define SCOUT_INTERVAL_NS (200 * NS_PER_MS)
#define COUNTS_INTERVAL_NS (500 * NS_PER_MS)

struct tracer {
	struct driver driver; /* first, so that its functions can find the rest */
	struct books books;
	struct approach approach;
	struct scout *scout;
	uint64_t next_counts_ns, next_scout_ns;
	unsigned int survivors, runtimes_seen;
	bool is_busy, has_stopped;
};

static void look_around(struct tracer *tracer, bool is_late)
{
	g_autoptr(GArray) pids = scout_look(tracer->scout);
	const struct capture_options *target = tracer->books.options->target;

	for (guint index = 0; index < pids->len; index++) {
		pid_t pid = g_array_index(pids, pid_t, index);

		if (roster_check(tracer->approach.roster, pid) ||
		    (!is_late && target->pids && procfs_list_has(target->pids, pid))) {
			scout_settle(tracer->scout, pid);
			continue;
		}

		enum approach_result result =
			approach_running(&tracer->approach, pid, is_late, NULL);

		if (result != APPROACH_NOTHING)
			scout_settle(tracer->scout, pid);
		if (result == APPROACH_FAILED && procfs_thread_is_alive(procfs_live_thread(pid)))
			shortfalls_add(tracer->books.recording, SHORT_NOT_JOINED, 1);
		if (result == APPROACH_BARE)
			shortfalls_add(tracer->books.recording, SHORT_BARE, 1);
		if (result == APPROACH_JOINED && is_late)
			shortfalls_add(tracer->books.recording, SHORT_JOINED_LATE, 1);
	}
	tracer->next_scout_ns = clock_now_ns() + SCOUT_INTERVAL_NS;
}

/* A launched program is known to be Ruby only once its shim has connected. */
static void caution_for_new_runtimes(struct tracer *tracer)
{
	const GPtrArray *runtimes = tracer->books.recording->runtimes;

	for (; tracer->runtimes_seen < runtimes->len; tracer->runtimes_seen++)
		cautions_give(&tracer->books, runtimes->pdata[tracer->runtimes_seen], false);
}

static void settle(struct tracer *tracer)
{
	struct recording *recording = tracer->books.recording;

	recording->about.taken = recording->reported;
	if (recording->about.slice_ns)
		recording_settle_samples(recording);
}

static void tracer_start(struct driver *driver)
{
	((struct tracer *)driver)->next_counts_ns = clock_now_ns() + COUNTS_INTERVAL_NS;
}

static bool tracer_step(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns)
{
	struct tracer *tracer = (struct tracer *)driver;
	struct approach *approach = &tracer->approach;
	g_autofree int *all = g_new(int, fd_count + 2);

	all[0] = roster_fd(approach->roster);
	all[1] = approach->doorway ? doorway_fd(approach->doorway) : -1;
	memcpy(all + 2, fds, fd_count * sizeof(*fds));
	until_ns = MIN(until_ns, clock_now_ns() + (tracer->is_busy ? 0 : EVENTS_INTERVAL_NS));
	if (approach->capture)
		approach->capture->step(approach->capture, all, fd_count + 2, until_ns);
	else
		driver_wait(NULL, 0, all, fd_count + 2, until_ns);
	approach_greet(approach);
	tracer->is_busy = roster_take_events(approach->roster);
	caution_for_new_runtimes(tracer);
	if (clock_now_ns() >= tracer->next_scout_ns)
		look_around(tracer, true);
	if (clock_now_ns() < tracer->next_counts_ns)
		return false;
	roster_take_counts(approach->roster);
	sources_update(tracer->books.sources);
	settle(tracer);
	tracer->next_counts_ns = clock_now_ns() + COUNTS_INTERVAL_NS;
	return true;
}

static char *tracer_describe_progress(const struct driver *driver)
{
	return trace_describe_counts(((const struct tracer *)driver)->books.recording);
}

static bool tracer_has_had_target(const struct driver *driver)
{
	return roster_has_had_any(((const struct tracer *)driver)->approach.roster);
}

static unsigned int tracer_count_running(const struct driver *driver)
{
	const struct tracer *tracer = (const struct tracer *)driver;

	return tracer->has_stopped ? tracer->survivors : roster_count(tracer->approach.roster);
}

static void tracer_stop(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;
	struct approach *approach = &tracer->approach;

	if (approach->capture)
		approach->capture->stop(approach->capture);
	approach_greet(approach);
	roster_take_events(approach->roster);
	tracer->survivors = roster_count(approach->roster);
	tracer->has_stopped = true;
	/* With the doorway shut, no process that starts from now on is hooked. */
	approach_greet(approach);
	g_clear_pointer(&approach->doorway, doorway_free);
	roster_close_all(approach->roster);
	caution_for_new_runtimes(tracer);
	if (tracer->survivors)
		cautions_note_aftermath(&tracer->books);
	trace_note_unfinished(tracer->books.recording);
	settle(tracer);
}

static void tracer_finish(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;

	sources_finish(tracer->books.sources);
	if (!roster_has_had_any(tracer->approach.roster))
		recording_add_note(tracer->books.recording,
				   "Nothing was traced: no Python or Ruby ran that could load the "
				   "shim, and no program with probes.");
	tracer->books.recording->about.complete = true;
}

static void tracer_free(struct driver *driver)
{
	struct tracer *tracer = (struct tracer *)driver;

	doorway_free(tracer->approach.doorway);
	roster_free(tracer->approach.roster);
	if (tracer->approach.capture)
		tracer->approach.capture->free(tracer->approach.capture);
	g_clear_pointer(&tracer->scout, scout_free);
	sources_free(tracer->books.sources);
	g_free(tracer->books.directory);
	g_free(tracer);
}

static void describe(const struct trace_options *options, struct recording *recording)
{
	static const char *const units[] = { [TRACE_CALLS] = "self nanoseconds",
					     [TRACE_IMPORTS] = "import nanoseconds",
					     [TRACE_GC] = "pause nanoseconds",
					     [TRACE_OBJECTS] = "objects" };
	enum trace_kind graphed = account_graphed_kind(options);
	struct about *about = &recording->about;

	about->unit = units[graphed];
	about->period_ns = graphed != TRACE_OBJECTS;
	about->slice_ns = options->target->slice_ns ? COUNTS_INTERVAL_NS : 0;
	about->min_slice_ns = options->min_slice_ns == SHIM_NO_SLICES ? 0 : options->min_slice_ns;
	about->start_unix_ns = g_get_real_time() * 1000 - (clock_now_ns() - options->origin_ns);
}

/* A process that was named must be traced, unless it is only the way to its descendants. */
static bool approach_named(struct tracer *tracer, GError **error)
{
	const struct capture_options *target = tracer->books.options->target;

	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		g_autoptr(GError) failure = NULL;
		enum approach_result result = approach_running(
			&tracer->approach, g_array_index(target->pids, pid_t, index), false,
			&failure);

		if (result == APPROACH_FAILED ||
		    (result == APPROACH_NOTHING && !target->children)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
	}
	return true;
}

static bool set_up(struct tracer *tracer, GError **error)
{
	const struct trace_options *options = tracer->books.options;
	const struct capture_options *target = options->target;

	driver_raise_file_limit();
	if (options->shim_path &&
	    !(tracer->approach.doorway = doorway_new(&options->settings, error)))
		return false;
	if (!(target->held ? approach_command(&tracer->approach, error)
			   : approach_named(tracer, error)))
		return false;
	tracer->scout = scout_new(target, target->held && !tracer->approach.capture);
	look_around(tracer, false);
	return true;
}

struct driver *tracer_new(const struct trace_options *options, struct recording *recording,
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
	tracer->approach = (struct approach){ &tracer->books, roster_new(&tracer->books) };
	describe(options, recording);
	if (set_up(tracer, error))
		return &tracer->driver;
	tracer_free(&tracer->driver);
	return NULL;
}

char *tracer_private_shim(pid_t pid)
{
	g_autoptr(Survey) survey = survey_process(pid);
	const struct surveyed_file *shim = survey ? inject_find_shim(survey) : NULL;

	if (!shim || !g_str_has_prefix(shim->path, "/memfd:"))
		return NULL;
	return mapping_link(pid, shim->code.address, shim->code.address + shim->code.size);
}
