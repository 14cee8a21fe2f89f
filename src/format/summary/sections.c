#include "format/summary/sections.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "format/summary/command.h"
#include "recording/state/state.h"

#define ALERT_LINES 5
#define CALL_PERCENT_MIN 10
#define CALL_PERCENT_WHOLE 80
#define OWN_LINES 5
#define NAME_COLUMNS_MIN 14
/* Rows below this share are left out, but for the first. */
#define ROW_PERCENT_MIN 1.0

void sections_alerts(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	int end = screen->lines + ALERT_LINES;

	if (describe_own_code_doubt(recording))
		screen_paragraph(screen, "! ", describe_own_code_doubt(recording));
	if (recording->metadata.view.own)
		screen_line(screen, "Own code is only %s", recording->metadata.view.own);
	if (recording->metadata.view.hide)
		screen_line(screen, "Frames are hidden that match %s",
			    recording->metadata.view.hide);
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
			command_write(screen, warning->command);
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

char *sections_location(const char *file, uint64_t line, int width)
{
	g_autofree char *whole =
		line ? g_strdup_printf("%s:%" PRIu64, file ?: "", line) : g_strdup(file ?: "");
	char *cut = screen_cut_start(whole, width), *slash = strchr(cut, '/');

	/* Whole folders go first. */
	if (screen_width(whole) > width && slash && slash > cut + strlen("..."))
		memmove(cut + strlen("..."), slash, strlen(slash) + 1);
	return cut;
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

/* "-> sorted", with its share of the line unless it is nearly all of that; or NULL. */
static char *describe_call(const struct own_line *line, bool shows_kernel)
{
	const struct own_callee *callee = line->dearest_by_self;
	double percent = callee ? describe_percent(callee->self, line->self) : 0;

	if (!callee || percent < CALL_PERCENT_MIN ||
	    (callee->frame->kind == FRAME_KERNEL && !shows_kernel))
		return NULL;

	g_autofree char *name = sections_callee(callee->frame);

	return percent < CALL_PERCENT_WHOLE ? g_strdup_printf("-> %s, %.0f%% of it", name, percent)
					    : g_strconcat("-> ", name, NULL);
}

char *sections_function(const char *name, int width)
{
	if (screen_width(name) <= width)
		return g_strdup(name);

	/* Its qualifiers go first. The separator before what is kept needs no room. */
	g_autofree char *end = screen_cut_start(name, width + 1);

	for (const char *at = g_str_has_prefix(end, "...") ? end + strlen("...") : end;
	     (at = strpbrk(at, "#.:")); at++)
		if ((g_ascii_isalpha(at[1]) || at[1] == '_' || at[1] == '<') &&
		    screen_width(at + 1) + (int)strlen("...") <= width)
			return g_strconcat("...", at + 1, NULL);
	return screen_cut_end(name, width);
}

char *sections_line_title(const struct own_line *line, int width)
{
	int room = width - (int)strlen(" in ");
	g_autofree char *location = sections_location(
		line->file, line->line, room - MIN(screen_width(line->function), NAME_COLUMNS_MIN));
	g_autofree char *function =
		sections_function(line->function, room - screen_width(location));

	if (line->line)
		return g_strdup_printf("%s in %s", location, function);
	return *location && *function != '[' ? g_strdup_printf("%s (%s)", function, location)
					     : g_steal_pointer(&function);
}

void sections_write_source(struct screen *screen, const char *source)
{
	int width = SCREEN_COLUMNS - SECTIONS_DETAIL_INDENT;
	const char *rest = screen_break(source, width);

	/* A long chain of calls has no space to break at. */
	if (*rest && rest - source < width / 2) {
		g_autofree char *fitting = screen_cut_end(source, width);
		const char *call = strrchr(fitting, '(');

		rest = call ? MAX(rest, source + (call - fitting) + 1) : rest;
	}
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
	/* A thread that waits is always in the kernel. */
	g_autofree char *call = describe_call(line, !state_applies_to(recording));
	g_autofree char *both = call && remark ? g_strjoin(": ", call, remark, NULL) : NULL;
	bool fits = both && screen_width(both) <= SCREEN_COLUMNS - SECTIONS_DETAIL_INDENT;

	screen_line(screen, "%s%s", lead, title);
	if (source)
		sections_write_source(screen, source);
	if (call)
		screen_line(screen, "%*s%s", SECTIONS_DETAIL_INDENT, "", fits ? both : call);
	if (remark && !fits)
		screen_line(screen, "%*s%s", SECTIONS_DETAIL_INDENT, "", remark);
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
