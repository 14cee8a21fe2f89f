/* transect dump: every thread's stack, now. */
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/run.h"
#include "mode/modes.h"

/* Only running threads need the sampling timer, and for one sample each. */
#define HERTZ 997

static const char introduction[] =
	"usage: transect dump [options] -p PID\n"
	"\n"
	"Shows every thread's stack and state, and which holds its interpreter's global lock.\n"
	"With BPF, no thread is stopped.\n"
	"\n"
	"Examples:\n"
	"  sudo transect dump -p 185\n"
	"  sudo transect dump -p 185 --children --frames script --format json\n";

static const struct option_spec dump_options[] = {
	{ "output", 'o', "FILE", option_strings, offsetof(struct outputs, paths),
	  "write FILE: .txt, .json or .summary; repeatable" },
	{ "format", 0, "NAME", option_string, offsetof(struct outputs, format_name),
	  "for stdout: summary (the default on a terminal), text or json" },
	{ "frames", 0, "VIEW", option_string, offsetof(struct outputs, frames_name),
	  "whole stacks in this view: mixed, own, all, script or native" },
	OWN_OPTIONS(0),
	{ "depth", 0, "N", option_number, offsetof(struct outputs, depth),
	  "only the innermost N frames", 0, G_MAXINT32 },
	{ "annotations", 'a', NULL, option_flag, offsetof(struct outputs, report.view.annotated),
	  "add _[k] to kernel frames" },
	{ 0 },
};

static bool step(struct run *run, bool is_updated)
{
	const bool *is_done = run->command;

	return !*is_done;
}

static bool lists_threads(const struct format *format)
{
	return !format || format == &summary_format || format == &text_format ||
	       format == &json_format;
}

static bool prepare(struct run *run, GError **error)
{
	const struct target_arguments *target = &run->target;

	/* Whoever names a view wants whole stacks. */
	if (run->outputs.for_people && run->outputs.frames_name)
		run->outputs.stdout_format = &text_format;

	bool usable = lists_threads(run->outputs.stdout_format);

	for (guint index = 0; run->outputs.paths && index < run->outputs.paths->len; index++)
		usable &= lists_threads(format_for_path(run->outputs.paths->pdata[index]));
	if (!usable)
		return usage_error(error, "a dump is text or JSON, or a summary");
	if (!target->pids && !target->tids && !target->executable && !target->cgroup)
		return usage_error(error,
				   "dump needs a running process\nGive -p, -L, --exe or --cgroup.");
	if (!sampling_check(&run->sampling, target, &run->outputs, HERTZ, error))
		return false;
	run->session.options = sampling_pipeline_options(&run->sampling, &run->outputs);
	run->session.options.modes[0] = dump_mode_new(run->sampling.period_ns, run->command);
	run->outputs.report.as_dump = true;
	run->on_step = step;
	return true;
}

int command_dump(int count, char **arguments)
{
	bool is_done = false;
	struct run run = RUN_INIT(RECORDING_DUMP, &is_done);
	const struct option_group groups[] = {
		{ "Target", target_options, &run.target },
		{ "Stacks", sampling_options, &run.sampling },
		{ NULL, backend_options, &run.sampling },
		{ "Output", dump_options, &run.outputs },
	};
	static const char *const unlisted[] = {
		"as-root",	     "include-idle",	   "cpu",	  "cgroupmap", "mntnsmap",
		"hash-storage-size", "stack-storage-size", "buffer-size", NULL
	};
	struct command_line line = { "dump", introduction, groups, G_N_ELEMENTS(groups), unlisted };

	run.outputs.has_summary = true;
	return run_command(&run, &line, count, arguments, prepare);
}
