/* transect report: any output from a recording, or from another tool's profile. */
#include "cli/commands.h"
#include "cli/diagnosis/table_check.h"
#include "cli/output/closing.h"
#include "cli/reading.h"
#include "recording/transform/excerpts.h"

static const char introduction[] =
	"usage: transect report [options] FILE...\n"
	"\n"
	"Renders a recording, a pprof file, the text of perf script, or folded stacks.\n"
	"FILE may be - for standard input. Several files are added up.\n"
	"\n"
	"Examples:\n"
	"  transect report app.transect                     the hottest lines of own code\n"
	"  transect report app.transect -o app.html         a flame graph to explore\n"
	"  transect report app.transect --table functions   the hottest functions\n"
	"  transect report app.transect --from 10 --to 20 --focus checkout -o part.svg\n";

static int report(struct reading *reading, const GPtrArray *paths, GError **error)
{
	struct outputs *outputs = &reading->outputs;
	g_autoptr(GPtrArray) merged = inputs_read(&reading->inputs, paths, paths->len, error);
	struct recording *recording = merged ? merged->pdata[0] : NULL;
	g_autofree char *several = g_strdup_printf("%u files", paths->len);

	if (!recording)
		return EXIT_FAILURE;
	outputs_inherit_view(outputs, &recording->metadata.view);
	recording_set_view(recording, &outputs->report.view);
	if (!outputs->report.no_source)
		excerpts_note_missing(recording, outputs->report.all_source);

	table_check_warn(recording, outputs->report.table);

	bool written = outputs_write(outputs, recording);

	closing_print_input(outputs, recording,
			    paths->len > 1 ? several : inputs_name(recording, paths->pdata[0]));
	closing_print_written(outputs);
	return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_report(int count, char **arguments)
{
	struct reading reading = { INPUTS_INIT, OUTPUTS_INIT };
	const struct option_group groups[] = {
		{ "Filters", filter_options, &reading.inputs },
		{ NULL, measure_options, &reading.inputs },
		{ "Output", output_options, &reading.outputs },
		{ NULL, view_options, &reading.outputs },
		{ NULL, heap_view_options, &reading.outputs },
		{ "Other tools' files", import_options, &reading.inputs },
	};
	struct command_line line = { "report", introduction, groups, G_N_ELEMENTS(groups) };

	reading.outputs.has_summary = true;
	return reading_command(&reading, &line, count, arguments, report);
}
