/* transect timeline: what each process and thread did, and when. */
#include "format/text/timeline.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/run.h"
#include "mode/modes.h"

#define DEFAULT_HERTZ 99
/* Each wait costs two stack walks. This is just below the GIL's 5 ms switch interval. */
#define DEFAULT_MIN_WAIT_NS (4 * NS_PER_MS)

struct timeline_command {
	struct run run;
	int64_t interval_ns, min_wait_ns;
	struct timeline_rows rows;
};

static const char introduction[] =
	"usage: transect timeline [options] [SECONDS] [TARGET]\n"
	"\n"
	"Shows each process's CPU, disk and memory over time, and when and why its threads "
	"waited.\n"
	"TARGET is one of the first options, or -- COMMAND. Without one, it is the whole machine.\n"
	"\n"
	"Examples:\n"
	"  sudo transect timeline -- ./app                    a live table\n"
	"  sudo transect timeline -p 185 -o app.html 30       charts and a lane for each thread\n"
	"  sudo transect timeline --exe ./server -o run.csv   wait for it to start; for gnuplot\n";

static const struct option_spec timeline_options[] = {
	{ "interval", 0, "TIME", option_duration, offsetof(struct timeline_command, interval_ns),
	  "the length of a row (50ms)", NS_PER_MS, 3600 * NS_PER_SECOND },
	{ "min-wait", 0, "TIME", option_duration, offsetof(struct timeline_command, min_wait_ns),
	  "shorter waits are counted, but get no stack (4ms)", 0, 3600 * NS_PER_SECOND },
	{ 0 },
};

static char *heading(const struct run *run, const char *target_name, bool is_brief)
{
	const struct timeline_command *command = run->command;

	return g_strdup_printf("Following %s every %g ms", target_name,
			       (double)command->interval_ns / NS_PER_MS);
}

static void write_rows(void *context, FILE *file)
{
	struct timeline_command *command = context;

	timeline_text_write_rows(&command->rows, command->run.session.recording, file);
}

static bool prepare(struct run *run, GError **error)
{
	struct timeline_command *command = run->command;

	if (!options_exclude(true, "timeline", run->sampling.cpu >= 0, "-C", error) ||
	    !sampling_check(&run->sampling, &run->target, &run->outputs, DEFAULT_HERTZ, error))
		return false;
	command->rows.for_people = run->outputs.for_people;
	run->heading = heading;
	run->session.options = sampling_pipeline_options(&run->sampling, &run->outputs);
	run->session.options.modes[0] = cpu_mode_new(run->sampling.period_ns);
	run->session.options.modes[1] =
		timeline_mode_new(command->interval_ns, command->min_wait_ns);
	if (run->outputs.stdout_format == &text_format && !run->outputs.report.table)
		run->text = (struct live_text){ write_rows, command };
	return true;
}

int command_timeline(int count, char **arguments)
{
	struct timeline_command command = { RUN_INIT(RECORDING_TIMELINE, &command), 50 * NS_PER_MS,
					    DEFAULT_MIN_WAIT_NS };
	const struct option_group groups[] = {
		{ "Target", target_options, &command.run.target },
		{ "Timeline", timeline_options, &command },
		{ "Sampling", rate_options, &command.run.sampling },
		{ NULL, sampling_options, &command.run.sampling },
		{ "Output", output_options, &command.run.outputs },
		{ NULL, view_options, &command.run.outputs },
	};
	static const char *const unlisted[] = { "cpu", NULL };
	struct command_line line = { "timeline", introduction, groups, G_N_ELEMENTS(groups),
				     unlisted };
	int status = run_command(&command.run, &line, count, arguments, prepare);

	timeline_rows_clear(&command.rows);
	return status;
}
