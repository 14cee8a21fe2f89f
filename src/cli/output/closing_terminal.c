#include "cli/output/closing_terminal.h"

#include <unistd.h>

#include "cli/options/messages.h"
#include "format/output/describe.h"
#include "format/summary/sections.h"
#include "recording/state/state.h"
#include "recording/transform/sums.h"

#define HOTTEST_SHOWN 3
#define PREFIX "transect:"

static const struct report_options plain_options;

static void append_screen(GString *text, struct screen *screen)
{
	g_string_append(text, screen->text->str);
	g_string_free(screen->text, true);
}

static void append_paragraph(GString *text, const char *lead, const char *paragraph)
{
	struct screen screen = screen_new(&plain_options);

	screen_paragraph(&screen, lead, paragraph);
	append_screen(text, &screen);
}

static void append_totals(GString *text, const struct recording *recording, const char *name)
{
	g_autofree char *totals = describe_totals(recording);
	g_autofree char *line = name ? g_strconcat(name, ": ", totals, NULL) : g_strdup(totals);
	gssize start = (gssize)text->len;

	append_paragraph(text, PREFIX " ", line);
	g_string_insert(text, start + (gssize)strlen(PREFIX), message_bold(false));
	g_string_insert(text, start, message_bold(true));
}

/* Without idle threads, whose lines would be the hottest of most servers' wall time. */
static GArray *sum_shown_samples(const struct recording *recording, uint64_t *whole)
{
	GArray *sums =
		sums_new(recording, (struct sums_grouping){ SUMS_BY_THREAD, .by_state = true });
	g_autoptr(StateClassifier) classifier =
		state_applies_to(recording) ? state_classifier_new(recording) : NULL;
	guint kept = 0;

	*whole = 0;
	for (guint index = 0; index < sums->len; index++) {
		const struct sample sum = g_array_index(sums, struct sample, index);

		if (classifier && state_of(classifier, &sum).is_set_aside)
			continue;
		*whole += sum.count;
		g_array_index(sums, struct sample, kept++) = sum;
	}
	return g_array_set_size(sums, kept);
}

static void append_hottest(GString *text, const struct recording *recording)
{
	struct report_options options = { .uses_bold = *message_bold(true) };
	struct screen screen = screen_new(&options);
	struct weighted_stacks stacks = { recording };
	g_autoptr(GArray) sums = sum_shown_samples(recording, &stacks.whole);

	stacks.sums = sums;

	g_autoptr(OwnLines) lines = sections_count_lines(&stacks);
	bool has_idle = stacks.whole < recording->reported;

	if (lines->outside < stacks.whole)
		sections_own_lines(&screen, &stacks, lines,
				   has_idle ? "Hottest own lines, without idle threads"
					    : "Hottest own lines",
				   HOTTEST_SHOWN);
	else if (stacks.whole)
		sections_functions(&screen, &stacks, VIEW_OWN, "Hottest functions", HOTTEST_SHOWN);
	append_screen(text, &screen);
}

static void append_warning(GString *text, const struct warning *warning, const char *name)
{
	static const char *const leads[] = { [WARNING_ALERT] = "! ",
					     [WARNING_MAJOR] = "! ",
					     [WARNING_NOTE] = "Note: ",
					     [WARNING_MINOR] = "Minor: " };
	g_autofree char *line =
		name ? g_strconcat(name, ": ", warning->text, NULL) : g_strdup(warning->text);

	append_paragraph(text, leads[warning->level], line);
	/* Unbroken, so that it can be copied. */
	if (warning->command)
		g_string_append_printf(text, "    %s\n", warning->command);
}

/* `name` is put before each, and may be NULL. */
static void append_levels(GString *text, const GArray *warnings, enum warning_level first,
			  enum warning_level last, const char *name)
{
	for (guint index = 0; index < warnings->len; index++) {
		const struct warning *warning = &g_array_index(warnings, struct warning, index);

		if (warning->level >= first && warning->level <= last)
			append_warning(text, warning, name);
	}
}

/* Only the greatest is spelled out. */
static void append_minor_losses(GString *text, const GArray *warnings)
{
	guint first = 0;

	while (first < warnings->len &&
	       warning_matters(&g_array_index(warnings, struct warning, first)))
		first++;
	if (first == warnings->len)
		return;

	guint others = warnings->len - first - 1;
	g_autofree char *more = g_strdup_printf(" --table losses lists %u more.", others);
	g_autofree char *line = g_strconcat(g_array_index(warnings, struct warning, first).text,
					    others ? more : "", NULL);

	append_paragraph(text, "Minor: ", line);
}

static bool has_lines_to_show(const struct outputs *outputs, const struct recording *recording)
{
	bool has_seen_figures = outputs->report.table && isatty(STDOUT_FILENO);

	return !has_seen_figures &&
	       (recording_is(recording, RECORDING_PROFILE) ||
		(!outputs->stdout_format && (recording_is(recording, RECORDING_TIMELINE) ||
					     recording_is(recording, RECORDING_ALLOC))));
}

void closing_terminal_append(GString *text, const struct outputs *outputs,
			     const struct recording *recording, const char *name)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	bool is_on_terminal = outputs->stdout_format && isatty(STDOUT_FILENO);

	if (is_on_terminal && outputs->stdout_format == &summary_format) {
		/* A summary has begun with its alerts and major losses; a diff's, with the first.
		 */
		if (outputs->comparing && warnings->len &&
		    g_array_index(warnings, struct warning, 0).level <= WARNING_MAJOR)
			g_array_remove_index(warnings, 0);
		append_levels(text, warnings, outputs->comparing ? WARNING_ALERT : WARNING_NOTE,
			      WARNING_NOTE, outputs->comparing ? name : NULL);
		if (!outputs->comparing)
			append_minor_losses(text, warnings);
		return;
	}
	if (!recording_is(recording, RECORDING_DUMP))
		append_totals(text, recording, name);
	append_levels(text, warnings, WARNING_ALERT, WARNING_MAJOR, NULL);
	if (!name && has_lines_to_show(outputs, recording))
		append_hottest(text, recording);
	/* That table has just listed them. */
	if (!is_on_terminal || g_strcmp0(outputs->report.table, "losses") != 0)
		append_levels(text, warnings, WARNING_NOTE, WARNING_MINOR, NULL);
}
