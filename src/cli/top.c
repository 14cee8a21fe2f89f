/* transect top: the hottest lines, functions and threads, live. */
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/run.h"
#include "cli/top/display.h"
#include "mode/modes.h"

#define DEFAULT_HERTZ 99
#define COMPACT_GROWTH_MIN 2048

struct top {
	struct run run;
	int64_t window_ns;
	struct display *display;
	size_t compacted_size;
};

static const char introduction[] =
	"usage: transect top [options] [SECONDS] [TARGET]\n"
	"\n"
	"Shows the hottest lines of your own code as they change. The last line lists the keys.\n"
	"TARGET is one of the first options, or -- COMMAND. Without one, it is the whole machine.\n"
	"\n"
	"Examples:\n"
	"  sudo transect top -p 185 --children   a server and its workers\n"
	"  sudo transect top --window 30s        the whole machine, over the last 30 s\n";

static const struct option_spec top_options[] = {
	{ "window", 0, "TIME", option_duration, offsetof(struct top, window_ns),
	  "show the samples of so long a time (5s)", NS_PER_SECOND, 3600 * NS_PER_SECOND },
	{ "frames", 0, "VIEW", option_string, offsetof(struct top, run.outputs.frames_name),
	  "own (the default), mixed, all, script or native" },
	OWN_OPTIONS(offsetof(struct top, run.outputs)),
	{ 0 },
};

static bool begin(struct run *run, GError **error)
{
	struct top *top = run->command;

	top->display = display_open(
		run->outputs.frames_name ? run->outputs.report.view.frames : VIEW_OWN, error);
	message_hold(top->display);
	return top->display;
}

static size_t size_of(const struct recording *recording)
{
	return (size_t)recording->stacks->len + recording->frames->len + recording->threads->len;
}

/*
 * Unused things outlast three compactions, so the growth between two must stay well below a third.
 */
static void compact_if_grown(struct top *top, struct pipeline *pipeline)
{
	const struct recording *recording = pipeline->recording;

	if (size_of(recording) < top->compacted_size + top->compacted_size / 8 + COMPACT_GROWTH_MIN)
		return;
	pipeline_flush(pipeline);
	pipeline_compact(pipeline, false);
	top->compacted_size = size_of(recording);
}

static bool step(struct run *run, bool is_updated)
{
	struct recording *recording = run->session.recording;
	struct top *top = run->command;

	if (is_updated) {
		uint64_t now_ns = recording->metadata.duration_ns;
		uint64_t from_ns =
			(now_ns - MIN(now_ns, (uint64_t)top->window_ns)) / SLICE_NS * SLICE_NS;

		recording_drop_samples_before(recording, from_ns);
		diagnosis_refresh(&run->diagnosis, run->session.pipeline, top->window_ns);
		display_update(top->display, recording, now_ns - from_ns);
		compact_if_grown(top, run->session.pipeline);
	}
	return display_take_keys(top->display);
}

static void end(struct run *run)
{
	display_close(((struct top *)run->command)->display);
	message_hold(false);
}

static bool prepare(struct run *run, GError **error)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return usage_error(error, "top needs a terminal\nFor a table, use transect profile "
					  "--table functions.");
	if (!sampling_check(&run->sampling, &run->target, &run->outputs, DEFAULT_HERTZ, error))
		return false;
	run->outputs.traits |= FORMAT_SOURCE;
	run->session.options = sampling_pipeline_options(&run->sampling, &run->outputs);
	run->session.options.config.slice_ns = SLICE_NS;
	run->session.options.modes[0] = cpu_mode_new(run->sampling.period_ns);
	run->outputs.stdout_format = NULL;
	run->target.without_input = true;
	run->session.input_fd = STDIN_FILENO;
	run->on_open = begin;
	run->on_step = step;
	run->on_stop = end;
	return true;
}

int command_top(int count, char **arguments)
{
	struct top top = { RUN_INIT(RECORDING_TOP, &top), 5 * NS_PER_SECOND };
	const struct option_group groups[] = {
		{ "Target", target_options, &top.run.target },
		{ "View", top_options, &top },
		{ "Sampling", rate_options, &top.run.sampling },
		{ NULL, sampling_options, &top.run.sampling },
		{ NULL, backend_options, &top.run.sampling },
	};
	struct command_line line = { "top", introduction, groups, G_N_ELEMENTS(groups) };

	return run_command(&top.run, &line, count, arguments, prepare);
}
