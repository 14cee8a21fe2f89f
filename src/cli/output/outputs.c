#include "cli/output/outputs.h"

#include <unistd.h>

#include "cli/options/messages.h"
#include "cli/options/spelling.h"
#include "recording/own/paths.h"
#include "recording/store/schema.h"
#include "recording/store/store.h"
#include "recording/text/shell_words.h"

/* On a terminal, the head of a table would scroll away. */
#define TERMINAL_ROWS 40
#define FIELD(name) offsetof(struct outputs, name)

const struct option_spec output_options[] = {
	{ "output", 'o', "FILE", option_strings, FIELD(paths),
	  "write FILE, in the format of its ending; repeatable" },
	{ "format", 0, "NAME", option_string, FIELD(format_name),
	  "for stdout: summary, text, html, svg, csv, json, folded, pprof, speedscope, trace or "
	  "transect (in diff, the first six)" },
	{ "frames", 0, "VIEW", option_string, FIELD(frames_name),
	  "mixed (the default), own, all, script or native" },
	OWN_OPTIONS(0),
	{ "top", 0, "N", option_number, FIELD(top), "only N stacks or rows; 0 for all", 0,
	  G_MAXINT32 },
	{ "sort", 0, "COLUMN", option_string, FIELD(sort_name),
	  "the order of functions: self or total" },
	{ 0 },
};

const struct option_spec view_options[] = {
	{ "folded", 'f', NULL, option_flag, FIELD(folded), "the same as --format folded" },
	{ "table", 0, "NAME", option_string, FIELD(report.table),
	  "in text, CSV and JSON: functions, threads, losses or another view" },
	{ "no-lines", 0, NULL, option_flag, FIELD(report.view.no_lines),
	  "merge script frames by function" },
	{ "no-source", 0, NULL, option_flag, FIELD(report.no_source),
	  "leave source files out of recordings and pages" },
	{ "all-source", 0, NULL, option_flag, FIELD(report.all_source),
	  "put in whole files of libraries, not only hot lines" },
	{ "depth", 0, "N", option_number, FIELD(depth), "only the innermost N frames; 0 for all", 0,
	  G_MAXINT32 },
	{ "delimited", 'd', NULL, option_flag, FIELD(report.view.delimited),
	  "a separator between user and kernel frames" },
	{ "annotations", 'a', NULL, option_flag, FIELD(report.view.annotated),
	  "add _[k] to kernel frames" },
	{ "address", 'A', NULL, option_flag, FIELD(report.view.addresses),
	  "in text, show address, offset and module" },
	{ 0 },
};

const struct option_spec heap_view_options[] = {
	{ "by", 0, "WHAT", option_string, FIELD(grouping_name),
	  "how text groups allocations: operation or stack" },
	{ 0 },
};

static bool check_own_and_hide(struct outputs *outputs, GError **error)
{
	struct report_options *report = &outputs->report;

	if (outputs->own_paths &&
	    g_ptr_array_find_with_equal_func(outputs->own_paths, "", g_str_equal, NULL))
		return usage_error(error, "--own takes a path, and this one is empty");
	if (outputs->hide && !*g_regex_get_pattern(outputs->hide))
		return usage_error(error,
				   "--hide takes a regular expression, and this one is empty");
	if (outputs->own_paths)
		outputs->own_list = g_string_new(NULL);
	for (guint index = 0; outputs->own_paths && index < outputs->own_paths->len; index++)
		own_paths_add(outputs->own_list, outputs->own_paths->pdata[index]);
	report->view.own = outputs->own_list ? outputs->own_list->str : NULL;
	if (outputs->own_list && outputs->own_list->len > OWN_PATHS_MAX_BYTES / 4)
		return usage_error(error, "the paths of --own are too long together\nName the "
					  "folders that hold them.");
	report->view.hide_pattern = outputs->hide;
	report->view.hide = outputs->hide ? g_regex_get_pattern(outputs->hide) : NULL;
	return true;
}

static bool check_view(struct outputs *outputs, GError **error)
{
	struct report_options *report = &outputs->report;

	if (report->no_source && report->all_source)
		return usage_error(error, "--no-source and --all-source contradict each other");
	report->view.depth = MAX(outputs->depth, 0);
	report->rows = report->view.top = MAX(outputs->top, 0);
	report->by_total =
		outputs->sort_name ? g_str_equal(outputs->sort_name, "total") : outputs->comparing;
	if (outputs->frames_name &&
	    !view_frames_by_name(outputs->frames_name, &report->view.frames))
		return usage_error(error,
				   "--frames takes mixed, own, all, script or native, not '%s'",
				   outputs->frames_name);
	report->frames_given = outputs->frames_name;
	if (!check_own_and_hide(outputs, error))
		return false;
	report->view.by_stack = !g_strcmp0(outputs->grouping_name, "stack");
	if (outputs->grouping_name && !report->view.by_stack &&
	    !g_str_equal(outputs->grouping_name, "operation"))
		return usage_error(error, "--by takes operation or stack, not '%s'",
				   outputs->grouping_name);
	if (outputs->sort_name && !report->by_total && !g_str_equal(outputs->sort_name, "self"))
		return usage_error(error, "--sort takes self or total, not '%s'",
				   outputs->sort_name);
	outputs->sort_names_table = outputs->sort_name && !outputs->comparing && !report->table;
	if (outputs->sort_names_table)
		report->table = "functions";
	if (outputs->sort_name && report->table && !g_str_equal(report->table, "functions") &&
	    !g_str_equal(report->table, "calls"))
		return usage_error(error, "--sort is for the table of functions, or of calls");
	if (!report->table || schema_find_view(report->table))
		return true;

	g_autoptr(GString) names = g_string_new(NULL);

	for (const struct schema_view *view = schema_views; view->name; view++)
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", view->name);
	return usage_error(error, "there is no table '%s'\nThe tables are %s.", report->table,
			   names->str);
}

static bool is_usable(const struct outputs *outputs, const struct format *format)
{
	return format && (!outputs->comparing || format->write_comparison);
}

/* Whether an option was given that means nothing to the summary. */
static bool asks_for_text(const struct report_options *report)
{
	const struct view *view = &report->view;

	return report->table || view->delimited || view->annotated || view->addresses ||
	       view->depth;
}

static bool choose_stdout_format(struct outputs *outputs, GError **error)
{
	const struct format **format = &outputs->stdout_format;

	if (!outputs->format_name) {
		*format = outputs->folded ? &folded_format : outputs->paths ? NULL : &text_format;
		outputs->for_people = *format == &text_format && isatty(STDOUT_FILENO);
		if (outputs->for_people && outputs->has_summary && !asks_for_text(&outputs->report))
			*format = &summary_format;
		return true;
	}
	*format = format_by_name(outputs->format_name);
	if (!is_usable(outputs, *format)) {
		g_autofree char *names = format_list(false, outputs->comparing),
				*meant = spelling_of_format(outputs->format_name);

		return usage_error(error, "there is no format '%s'%s\n%s\nThe formats are %s.",
				   outputs->format_name, *format ? " for a comparison" : "",
				   meant ?: "", names);
	}
	if ((*format)->traits & FORMAT_BINARY && isatty(STDOUT_FILENO))
		return usage_error(error, "%s is binary, and stdout is a terminal\nUse -o NAME%s.",
				   (*format)->name, (*format)->ending);
	return options_exclude(outputs->folded, "-f", *format != &folded_format, "--format", error);
}

bool outputs_check(struct outputs *outputs, GError **error)
{
	outputs->written = g_ptr_array_new_with_free_func(g_free);
	if (!check_view(outputs, error) || !choose_stdout_format(outputs, error))
		return false;
	outputs->traits = outputs->stdout_format ? outputs->stdout_format->traits : 0;
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++) {
		const char *path = outputs->paths->pdata[index];
		g_autofree char *endings = format_list(true, outputs->comparing);

		if (!is_usable(outputs, format_for_path(path)))
			return usage_error(
				error, "the ending of '%s' names no format%s\nUse one of %s.", path,
				outputs->comparing ? " for a comparison" : "", endings);
		if (!output_file_check(path, outputs->owner, error))
			return false;
		outputs->traits |= format_for_path(path)->traits;
	}
	return !outputs->report.table || outputs->traits & FORMAT_TABLE ||
	       usage_error(error, "no output can hold a table\nAdd --format text, or -o NAME.csv.");
}

void outputs_inherit_frames(struct outputs *outputs, const struct view *recorded)
{
	struct view *view = &outputs->report.view;

	view->own = view->own ?: recorded->own;
	if (outputs->frames_name)
		return;
	view->frames = recorded->frames;
	/* Two sides must hide the same frames. */
	view->hide = view->hide ?: outputs->comparing ? NULL : recorded->hide;
	outputs->report.frames_given = recorded->frames != VIEW_MIXED;
}

void outputs_inherit_view(struct outputs *outputs, const struct view *recorded)
{
	struct view *view = &outputs->report.view;

	outputs_inherit_frames(outputs, recorded);
	if (outputs->frames_name)
		return;
	view->by_stack |= recorded->by_stack && !outputs->grouping_name;
	view->no_lines |= recorded->no_lines;
	view->delimited |= recorded->delimited;
	view->annotated |= recorded->annotated;
	view->addresses |= recorded->addresses;
	view->depth = outputs->depth < 0 ? recorded->depth : view->depth;
	view->top = outputs->top < 0 ? recorded->top : view->top;
}

void outputs_retype_own(const struct outputs *outputs, GString *line)
{
	for (guint index = 0; outputs->own_paths && index < outputs->own_paths->len; index++) {
		shell_words_append(line, "--own");
		shell_words_append(line, outputs->own_paths->pdata[index]);
	}
	if (outputs->hide) {
		shell_words_append(line, "--hide");
		shell_words_append(line, g_regex_get_pattern(outputs->hide));
	}
}

void outputs_announce(struct outputs *outputs, const char *heading, const char *brief)
{
	FILE *stream = outputs->stdout_format == &text_format ? stdout : stderr;
	bool is_for_people = outputs->stdout_format == &summary_format ||
			     (stream == stderr && message_is_terminal());

	if (outputs->stdout_format != &folded_format) {
		fprintf(stream, "%s\n", is_for_people ? brief : heading);
		fflush(stream);
	}
	outputs->announced = true;
}

struct rendering {
	const struct format *format;
	struct report_options options;
	/* Only one of these is set. */
	const struct recording *recording;
	const struct comparison *comparison;
};

static void render(FILE *file, const void *context)
{
	const struct rendering *rendering = context;

	if (rendering->comparison)
		rendering->format->write_comparison(&rendering->options, rendering->comparison,
						    file);
	else
		rendering->format->write(&rendering->options, rendering->recording, file);
}

static struct output_job job_for(const struct outputs *outputs, const struct rendering *rendering)
{
	return (struct output_job){ render, rendering, outputs->owner, outputs->cancel_fd,
				    rendering->format == &recording_format ? STORE_JOURNAL_ENDING
									   : NULL };
}

bool outputs_replace(const struct outputs *outputs, const char *path,
		     const struct recording *recording, struct output_kept *kept, GError **error)
{
	struct rendering rendering = { format_for_path(path), outputs->report, recording };
	struct output_job job = job_for(outputs, &rendering);

	job.kept = kept;
	return output_file_write(path, &job, error);
}

/* `path` is NULL for stdout. */
static bool write_one(struct outputs *outputs, const char *path, struct rendering rendering)
{
	g_autoptr(GError) error = NULL;
	char *written = g_strdup(path);

	rendering.format = path ? format_for_path(path) : outputs->stdout_format;
	rendering.options = outputs->report;
	rendering.options.no_heading = !path && outputs->announced;
	if (!path && rendering.format == &text_format && outputs->top < 0 && isatty(STDOUT_FILENO))
		rendering.options.rows = TERMINAL_ROWS;
	rendering.options.for_people = !path && outputs->for_people;
	rendering.options.terminal_columns = message_columns_of(STDOUT_FILENO);
	rendering.options.uses_bold = !path && isatty(STDOUT_FILENO) && *message_bold(true);
	if (rendering.options.for_people && !outputs->report.frames_given &&
	    !g_strcmp0(outputs->report.table, "functions"))
		rendering.options.view.frames = VIEW_OWN;

	struct output_job job = job_for(outputs, &rendering);

	if (!(path ? output_file_write(path, &job, &error)
		   : output_file_write_stdout(&job, &error))) {
		message_fail(error);
		rendering.options = outputs->report;
		g_free(written);
		written = outputs->irreplaceable
				  ? output_file_rescue(rendering.format->ending, &job)
				  : NULL;
	}
	if (written)
		g_ptr_array_add(outputs->written, written);
	return !error;
}

static bool write_all(struct outputs *outputs, struct rendering rendering)
{
	bool all_written = true;

	/* Files first: stdout may be a pipe that nobody reads. */
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++) {
		const char *path = outputs->paths->pdata[index];

		if (!g_ptr_array_find_with_equal_func(outputs->written, path, g_str_equal, NULL))
			all_written &= write_one(outputs, path, rendering);
	}
	return (!outputs->stdout_format || write_one(outputs, NULL, rendering)) && all_written;
}

static void check_own_paths(const struct outputs *outputs, const struct recording *recording)
{
	if (!outputs->own_paths || !recording->frames->len)
		return;
	for (uint32_t id = 0; id < recording->frames->len; id++)
		if (recording_frame(recording, id)->is_own)
			return;
	g_message("no frame is in a file that --own names\n"
		  "Give the path as the target sees it, or as --format text shows it.");
}

bool outputs_write(struct outputs *outputs, const struct recording *recording)
{
	check_own_paths(outputs, recording);
	/* A trace has its own table of functions. */
	if (outputs->sort_names_table && recording_is(recording, RECORDING_TRACE))
		outputs->report.table = NULL;
	return write_all(outputs, (struct rendering){ .recording = recording });
}

bool outputs_write_comparison(struct outputs *outputs, const struct comparison *comparison)
{
	check_own_paths(outputs, comparison->recordings[SIDE_AFTER]);
	return write_all(outputs, (struct rendering){ .comparison = comparison });
}

void outputs_clear(struct outputs *outputs)
{
	g_clear_pointer(&outputs->paths, g_ptr_array_unref);
	g_clear_pointer(&outputs->own_paths, g_ptr_array_unref);
	g_clear_pointer(&outputs->hide, g_regex_unref);
	if (outputs->own_list)
		g_string_free(g_steal_pointer(&outputs->own_list), true);
	g_clear_pointer(&outputs->written, g_ptr_array_unref);
}
