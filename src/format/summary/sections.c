#include "format/summary/sections.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "recording/intern/keys.h"

#define ALERT_LINES 5
#define OWN_LINES 5
#define FUNCTION_ROWS 10
#define OUTSIDE_ROWS 4
#define OUTSIDE_PERCENT_MIN 10
#define TREE_ROWS 14
#define LOCATION_COLUMNS 38
#define NAME_COLUMNS_MIN 20
#define COMMAND_COLUMNS 76
/* Rows below this share are left out, but for the first. */
#define ROW_PERCENT_MIN 1.0

void sections_alerts(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	int end = screen->lines + ALERT_LINES;

	if (recording->metadata.filter)
		screen_line(screen, "Only what passes %s", recording->metadata.filter);
	for (guint index = 0; index < warnings->len; index++) {
		const struct warning *warning = &g_array_index(warnings, struct warning, index);

		if (warning->level > WARNING_MAJOR)
			break;
		if (screen->lines >= end) {
			screen_line(screen,
				    "! There is more: see --table notes and --table losses.");
			break;
		}

		g_autofree char *text = screen_cut_end(warning->text, ALERT_LINES * SCREEN_COLUMNS);

		screen_paragraph(screen, "! ", text);
		if (warning->command)
			screen_paragraph(screen, "    ", warning->command);
	}
}

void sections_title(struct screen *screen, const struct recording *recording, const char *totals)
{
	g_autofree char *text = screen_cut_end(totals, 2 * SCREEN_COLUMNS - NAME_COLUMNS_MIN);

	screen_heading(screen, "%s", describe_title(recording));
	screen_paragraph(screen, "", text);
	sections_alerts(screen, recording);
}

guint sections_row_limit(const struct screen *screen)
{
	return screen->options->rows ?: OWN_LINES;
}

char *sections_amount(const struct recording *recording, uint64_t count)
{
	double time_ns = (double)count * (double)recording->metadata.period_ns;

	return recording_counts_samples(recording) && time_ns > 0 &&
			       time_ns < (double)G_MAXINT64 / 2
		       ? amount_duration((int64_t)time_ns)
		       : describe_amount(recording, count);
}

char *sections_figures(const struct weighted_stacks *stacks, uint64_t count)
{
	const struct recording *recording = stacks->recording;
	bool is_count = recording_unit(recording).scale == SCALE_OTHER &&
			!(recording_counts_samples(recording) && recording->metadata.period_ns);
	g_autofree char *amount =
		is_count ? amount_number(count) : sections_amount(recording, count);

	return g_strdup_printf(" %5.1f%% %8s  ", describe_percent(count, stacks->whole), amount);
}

char *sections_quote(const char *text)
{
	return g_regex_match_simple("^[\\w@%+=:,./-]+$", text, 0, 0) ? g_strdup(text)
								     : g_shell_quote(text);
}

char *sections_location(const char *file, uint64_t line, int width)
{
	g_autofree char *whole =
		line ? g_strdup_printf("%s:%" PRIu64, file ?: "", line) : g_strdup(file ?: "");
	const char *rest = whole;

	/* Whole folders go first. */
	while (screen_width(whole) > width && strchr(rest + 1, '/')) {
		rest = strchr(rest + 1, '/');
		if (screen_width(rest) + (int)strlen("...") <= width)
			return g_strconcat("...", rest, NULL);
	}
	return screen_cut_start(whole, width);
}

char *sections_callee(const struct frame *frame)
{
	if (frame->role == FRAME_IMPORTS)
		return g_strdup("loading modules");
	if (frame->kind == FRAME_KERNEL)
		return g_strdup(strstr(frame->name, "page_fault") ? "page faults" : "the kernel");
	if (!frame->package || strstr(frame->plain_name, frame->package))
		return g_strdup(frame->plain_name);
	return g_strdup_printf("%s (%s)", frame->plain_name, frame->package);
}

static const struct source *find_source(const struct recording *recording, const char *path)
{
	for (guint index = 0; path && index < recording->sources->len; index++)
		if (g_str_equal(g_array_index(recording->sources, struct source, index).path, path))
			return &g_array_index(recording->sources, struct source, index);
	return NULL;
}

char *sections_source(const struct recording *recording, const char *path, uint64_t line)
{
	const struct source *source = find_source(recording, path);
	const char *start = source && line ? source->text : NULL;

	for (; start && line > 1; line--)
		start = strchr(start, '\n') ? strchr(start, '\n') + 1 : NULL;
	if (!start)
		return NULL;

	g_autofree char *text = g_strndup(start, strcspn(start, "\n"));

	if (!*g_strstrip(g_strdelimit(text, "\t", ' ')))
		return NULL;
	return g_strconcat(source->changed ? "(file changed since it was loaded) " : "", text,
			   NULL);
}

char *sections_command(const struct recording *recording, const char *arguments)
{
	const char *line = recording->metadata.command_line ?: "", *command = strstr(line, " -- ");
	g_autoptr(GRegex) option = g_regex_new(
		" (-[a-zA-Z]*p ?|-L ?|--pid[ =]|--tid[ =])\\K[0-9,]+| --(exe|cgroup)[ =]\\S+", 0, 0,
		NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "sudo transect %s", arguments);
	if (command) {
		g_string_append(text, text->len + strlen(command) <= COMMAND_COLUMNS ? command
										     : " -- ...");
	} else if (g_regex_match(option, line, 0, &match)) {
		g_autofree char *flag = g_match_info_fetch(match, 1),
				*value = g_match_info_fetch(match, 0);
		bool is_thread = strchr(flag, 'L') || strstr(flag, "tid");

		g_string_append_printf(text, "%s%s%s %.0f",
				       !*flag	   ? ""
				       : is_thread ? " -L "
						   : " -p ",
				       value, strstr(line, " --children") ? " --children" : "",
				       MAX((double)recording->metadata.duration_ns / 1e9, 1));
	} else {
		g_string_append(text, " ...");
	}
	return g_string_free(text, false);
}

struct own_lines *sections_count_lines(const struct weighted_stacks *stacks)
{
	struct own_lines *lines = own_lines_new(stacks->recording);

	lines->merges_functions = true;
	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);

		own_lines_add(lines, sum->stack, sum->count);
	}
	return lines;
}

/* "-> sorted", with its share of the line unless it is nearly all of that. "" if there is none. */
static char *describe_call(const struct own_line *line, const char *remark)
{
	const struct own_callee *callee = own_line_dearest_callee(line, true);
	double percent = callee ? describe_percent(callee->self, line->self) : 0;
	GString *text = g_string_new(NULL);

	if (percent >= 10) {
		g_autofree char *name = sections_callee(callee->frame);

		g_string_printf(text, "-> %s", name);
	}
	if (percent >= 10 && percent < 80)
		g_string_append_printf(text, ", %.0f%% of it", percent);
	if (remark)
		g_string_append_printf(text, "%s%s", text->len ? ": " : "", remark);
	return g_string_free(text, false);
}

char *sections_line_title(const struct own_line *line, int width)
{
	g_autofree char *location = sections_location(
		line->file, line->line,
		MAX(width - screen_width(line->function) - 4, MIN(LOCATION_COLUMNS, width / 2)));
	g_autofree char *function = screen_cut_start(
		line->function, MAX(width - screen_width(location) - 4, NAME_COLUMNS_MIN));

	if (line->line)
		return g_strdup_printf("%s in %s", location, function);
	return *location && *function != '[' ? g_strdup_printf("%s (%s)", function, location)
					     : g_steal_pointer(&function);
}

/* In two lines at most. */
static void write_source(struct screen *screen, const char *source)
{
	int width = SCREEN_COLUMNS - SECTIONS_DETAIL_INDENT;
	const char *rest = screen_break(source, width);

	screen_line(screen, "%*s%.*s", SECTIONS_DETAIL_INDENT, "", (int)(rest - source), source);
	if (*rest)
		screen_line(screen, "%*s%s", SECTIONS_DETAIL_INDENT + 4, "",
			    rest + strspn(rest, " "));
}

void sections_own_line(struct screen *screen, const struct recording *recording, const char *lead,
		       const struct own_line *line, const char *remark)
{
	g_autofree char *title = sections_line_title(line, SCREEN_COLUMNS - screen_width(lead));
	g_autofree char *source = sections_source(recording, line->path, line->line);
	g_autofree char *call = describe_call(line, remark);

	screen_line(screen, "%s%s", lead, title);
	if (source)
		write_source(screen, source);
	if (*call)
		screen_line(screen, "%*s%s", SECTIONS_DETAIL_INDENT, "", call);
}

void sections_own_lines(struct screen *screen, const struct weighted_stacks *stacks,
			const struct own_lines *lines, const char *heading, guint limit)
{
	g_autoptr(GPtrArray) hottest = own_lines_hottest(lines);

	if (hottest->len && screen_room(screen) >= 2 + SECTIONS_ENTRY_LINES)
		screen_heading(screen, "%s", heading);
	for (guint index = 0;
	     index < MIN(hottest->len, limit) && screen_room(screen) >= SECTIONS_ENTRY_LINES;
	     index++) {
		const struct own_line *line = hottest->pdata[index];
		g_autofree char *figures = sections_figures(stacks, line->self);

		if (index && describe_percent(line->self, stacks->whole) < ROW_PERCENT_MIN)
			break;
		sections_own_line(screen, stacks->recording, figures, line, NULL);
	}
}

struct function_sum {
	char *label;
	uint64_t count;
};

static int compare_functions(const void *one_pointer, const void *other_pointer)
{
	const struct function_sum *one = one_pointer, *other = other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->label, other->label);
}

static const struct frame *frame_in(const struct recording *recording, const GArray *ids,
				    guint index)
{
	return recording_frame(recording, g_array_index(ids, uint32_t, index));
}

/* The frame that stands in for own code, and the built-in that it calls. NULL if there is own code.
 */
static char *label_hint(const struct recording *recording, const GArray *ids)
{
	g_autoptr(GString) label = g_string_new(NULL);

	for (guint index = 0; index < ids->len; index++) {
		const struct frame *frame = frame_in(recording, ids, index);
		g_autofree char *name = frame->kind == FRAME_KERNEL ? g_strdup(frame->name)
								    : sections_callee(frame);

		if (frame->is_own)
			return NULL;
		if (frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT) && ids->len > 1)
			continue;
		if (!label->len || frame->kind == FRAME_MARKER || frame->builtin_name ||
		    frame_is_script(frame))
			g_string_append_printf(label, "%s%s", label->len ? " -> " : "", name);
	}
	return g_strdup(label->str);
}

static char *label_innermost(const struct view *view, const struct recording *recording,
			     const GArray *ids)
{
	if (!ids->len)
		return g_strdup(view_no_frames.name);
	if (view->frames == VIEW_OWN)
		return label_hint(recording, ids);

	GString *label = g_string_new(NULL);

	label_append(view, frame_in(recording, ids, ids->len - 1), "", label);
	return g_string_free(label, false);
}

void sections_functions(struct screen *screen, const struct weighted_stacks *stacks,
			enum view_frames frames, const char *heading, guint limit)
{
	struct view view = { .frames = frames, .no_lines = true };
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct function_sum));
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));

	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);

		view_stack(&view, stacks->recording, view_own_stack(stacks->recording, sum->stack),
			   ids);

		struct function_sum row = { label_innermost(&view, stacks->recording, ids) };

		if (!row.label)
			continue;

		guint number = key_number_take(numbers, row.label);

		if (number == rows->len)
			g_array_append_val(rows, row);
		g_array_index(rows, struct function_sum, number).count += sum->count;
	}
	g_array_sort(rows, compare_functions);
	if (rows->len && screen_room(screen) >= 3)
		screen_heading(screen, "%s", heading);
	for (guint index = 0; index < MIN(rows->len, limit) && screen_room(screen); index++) {
		const struct function_sum *row = &g_array_index(rows, struct function_sum, index);
		g_autofree char *figures = sections_figures(stacks, row->count);

		if (index && describe_percent(row->count, stacks->whole) < ROW_PERCENT_MIN)
			break;
		screen_line(screen, "%s%s", figures, row->label);
	}
}

void sections_calls(struct screen *screen, const struct weighted_stacks *stacks,
		    const struct own_lines *lines)
{
	enum view_frames frames = screen->options->view.frames;
	double outside = describe_percent(lines->outside, stacks->whole);
	guint rows = screen->options->rows ?: FUNCTION_ROWS;

	if (frames != VIEW_MIXED && frames != VIEW_OWN) {
		sections_functions(screen, stacks, frames, "Hottest functions", rows);
		sections_call_tree(screen, stacks, frames, "Calls", SCREEN_LINES);
		return;
	}

	g_autofree char *heading =
		g_strdup_printf("With no own code on the stack: %.0f%%", outside);
	int kept_back = outside >= OUTSIDE_PERCENT_MIN ? 2 + OUTSIDE_ROWS : 0;

	screen->reserved += kept_back;
	sections_call_tree(screen, stacks, VIEW_OWN, "Own calls, each at its hottest line",
			   TREE_ROWS);
	screen->reserved -= kept_back;
	if (kept_back)
		sections_functions(screen, stacks, VIEW_OWN, heading,
				   lines->outside * 10 >= stacks->whole * 9 ? rows : OUTSIDE_ROWS);
}
