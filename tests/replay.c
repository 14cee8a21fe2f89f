/*
 * Saves a live capture's events, or replays them. Either way it writes the recording to stdout.
 *
 *     replay MODE EVENTS                    replays
 *     replay MODE EVENTS BACKEND PID N      saves, for N collections of 0.3 s
 *
 * MODE is cpu, wall, timeline or dump, and BACKEND is bpf or ptrace.
 */
#include "backend/bpf/backend.h"
#include "backend/ptrace/backend.h"
#include "backend/replay/backend.h"
#include "backend/replay/event_log.h"
#include "base/clock.h"
#include "format/formats.h"
#include "mode/modes.h"

#define PERIOD_NS NS_PER_MS

static const char *path;
static backend_opener *open_live;

static struct event_recorder recorder;

static struct backend open_backend(const struct backend_context *context, GError **error)
{
	if (!open_live)
		return replay_backend_open(context, path, error);
	recorder.file = fopen(path, "w");

	struct backend_context saving = event_log_record(&recorder, context);

	return open_live(&saving, error);
}

int main(int count, char **arguments)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(Recording) recording = recording_new();
	g_autoptr(GError) error = NULL;
	const char *mode = arguments[1];
	bool is_dump = g_str_equal(mode, "dump"), is_done = false;
	long collections = count > 3 ? strtol(arguments[5], NULL, 10) : G_MAXLONG;
	struct pipeline_options options = {
		.config = { .target = { .pids = pids, .children = true },
			    .cpu = -1,
			    .user_stacks = true,
			    .slice_ns = 50 * NS_PER_MS,
			    .count_slots = 4096,
			    .stack_slots = 4096,
			    .ring_bytes = 1 << 23 },
		.open_backend = open_backend,
		.modes = { is_dump ? dump_mode_new(PERIOD_NS, &is_done) : cpu_mode_new(PERIOD_NS) },
	};

	path = arguments[2];
	if (count > 3) {
		open_live =
			g_str_equal(arguments[3], "bpf") ? bpf_backend_open : ptrace_backend_open;
		g_array_append_vals(pids, &(pid_t){ (pid_t)strtol(arguments[4], NULL, 10) }, 1);
	}
	if (g_str_equal(mode, "wall"))
		options.modes[1] = off_cpu_mode_new(0, false);
	if (g_str_equal(mode, "timeline"))
		options.modes[1] = timeline_mode_new(50 * NS_PER_MS, 0);

	struct pipeline *pipeline = pipeline_new(&options, recording, &error);

	if (!pipeline) {
		fprintf(stderr, "%s\n", error->message);
		return EXIT_FAILURE;
	}
	/* A dump collects by itself. */
	pipeline->collect_interval_ns = is_dump	    ? 3600 * NS_PER_SECOND
					: open_live ? 300 * NS_PER_MS
						    : 0;
	pipeline_start(pipeline);
	while (collections && !is_done && pipeline_count_running(pipeline))
		collections -=
			pipeline_step(pipeline, &(struct poll_set){ is_dump ? 0 : UINT64_MAX });
	pipeline_stop(pipeline);
	pipeline_finish(pipeline);
	pipeline_free(pipeline);
	recording_format.write(&(struct report_options){ 0 }, recording, stdout);
	return open_live && fclose(recorder.file) ? EXIT_FAILURE : EXIT_SUCCESS;
}
