/* transect diff: compares two profiles, and optionally fails on a regression. */
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/output/closing.h"
#include "cli/reading.h"

#define REGRESSIONS_SHOWN 10

struct diff_command {
	struct reading reading; /* first, so that diff() can cast it to the command */
	bool absolute;
	double limit; /* -1 if not given */
};

static const char introduction[] =
	"usage: transect diff [options] BEFORE AFTER\n"
	"\n"
	"Compares two profiles by function: recordings, pprof files or folded stacks.\n"
	"\n"
	"Examples:\n"
	"  transect diff old.transect new.transect                  what grew and shrank\n"
	"  transect diff old.transect new.transect -o diff.html     a red and blue flame graph\n"
	"  transect diff old.transect new.transect --fail-above 5   a regression gate\n";

static const struct option_spec gate_options[] = {
	{ "absolute", 0, NULL, option_flag, offsetof(struct diff_command, absolute),
	  "compare amounts, not shares: for two runs of the same work" },
	{ "fail-above", 0, "PCT", option_real, offsetof(struct diff_command, limit),
	  "exit with 1 if a function grew by more points, beyond noise", 0, 1000000 },
	{ 0 },
};

static bool exceeds(const struct change *change, double limit)
{
	return !change->is_noise && change->points > limit;
}

static bool check_regressions(const struct comparison *comparison, enum view_frames frames,
			      double limit, GError **error)
{
	g_autoptr(GArray) rows = comparison_rows(comparison, frames, true);
	g_autoptr(GString) list = g_string_new(NULL);
	guint count = 0;

	for (guint index = 0; index < rows->len; index++) {
		const struct comparison_row *row =
			&g_array_index(rows, struct comparison_row, index);
		const struct change *change =
			exceeds(&row->total, limit) ? &row->total : &row->self;

		if (exceeds(change, limit) && count++ < REGRESSIONS_SHOWN)
			g_string_append_printf(list, "\n%+6.1f %-5s  %s%s%s%s", change->points,
					       change == &row->self ? "self" : "total", row->name,
					       row->file ? " (" : "", row->file ?: "",
					       row->file ? ")" : "");
	}
	if (count)
		set_failure(error, "%u function%s grew by more than %g percentage points:%s%s",
			    count, count == 1 ? "" : "s", limit, list->str,
			    count > REGRESSIONS_SHOWN ? "\n..." : "");
	return !count;
}

static int diff(struct reading *reading, const GPtrArray *files, GError **error)
{
	const struct diff_command *command = (struct diff_command *)reading;
	struct outputs *outputs = &reading->outputs;
	const char *const *paths = (void *)files->pdata;

	if (g_str_equal(paths[SIDE_BEFORE], "-") && g_str_equal(paths[SIDE_AFTER], "-"))
		return usage_error(error, "only one of the two can be standard input");

	g_autoptr(GPtrArray) pair = inputs_read(&reading->inputs, files, 1, error);

	if (!pair)
		return EXIT_FAILURE;

	struct recording *before = pair->pdata[SIDE_BEFORE], *after = pair->pdata[SIDE_AFTER];
	struct comparison comparison = {
		{ before, after },
		{ inputs_name(before, paths[SIDE_BEFORE]), inputs_name(after, paths[SIDE_AFTER]) },
		command->absolute,
	};

	if (before->metadata.guess && after->metadata.guess &&
	    before->metadata.guess != after->metadata.guess)
		return usage_error(
			error, "only one of the two seems to start its stacks with threads' names\n"
			       "Say what they start with: --roots threads, or --roots frames.");
	outputs_inherit_frames(outputs, &after->metadata.view);
	recording_set_view(before, &outputs->report.view);
	recording_set_view(after, &outputs->report.view);
	if (!comparison_prepare(&comparison, error))
		return EXIT_FAILURE;
	/* The summary has no columns to sort. */
	if (outputs->for_people && outputs->sort_name)
		outputs->stdout_format = &text_format;

	bool succeeded = outputs_write_comparison(outputs, &comparison);

	for (enum side side = 0; side < SIDES; side++)
		closing_print_input(outputs, comparison.recordings[side], comparison.names[side]);
	closing_print_written(outputs);
	if (command->limit >= 0)
		succeeded &= check_regressions(&comparison, outputs->report.view.frames,
					       command->limit, error);
	comparison_clear(&comparison);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_diff(int count, char **arguments)
{
	struct diff_command command = { { INPUTS_INIT, OUTPUTS_INIT }, .limit = -1 };
	const struct option_group groups[] = {
		{ "Comparing", gate_options, &command },
		{ "Filters, for both", filter_options, &command.reading.inputs },
		{ NULL, measure_options, &command.reading.inputs },
		{ "Output", output_options, &command.reading.outputs },
		{ "Other tools' files", import_options, &command.reading.inputs },
	};
	struct command_line line = { "diff", introduction, groups, G_N_ELEMENTS(groups) };

	command.reading.outputs.comparing = true;
	command.reading.outputs.has_summary = true;
	return reading_command(&command.reading, &line, count, arguments, diff);
}
