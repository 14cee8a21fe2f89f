/* The summary of a trace: a part for each kind of event, which share the screen. */
#include "format/output/describe.h"
#include "format/summary/advice.h"
#include "format/summary/summaries.h"
#include "format/summary/trace/parts.h"

/* With one command to try. */
#define ADVICE_LINES 5
/* On a terminal, the notes follow, and a trace has more of them than a profile. */
#define NOTE_LINES_MAX 6

static const struct part {
	unsigned int flags;
	struct trace_finding (*write)(struct screen *screen, const struct recording *recording);
} parts[] = {
	{ TRACED_SLOW_CALLS, trace_slow_calls },
	{ TRACED_CALLS | TRACED_LINES | TRACED_FLOW, trace_time },
	{ TRACED_GC, trace_collections },
	{ TRACED_OBJECTS, trace_objects },
	{ TRACED_IMPORTS, trace_imports },
};

static int count_parts(unsigned int flags)
{
	int count = 0;

	for (size_t index = 0; index < G_N_ELEMENTS(parts); index++)
		count += !!(parts[index].flags & flags);
	return count;
}

void summary_of_trace(struct screen *screen, const struct recording *recording)
{
	unsigned int flags = recording->metadata.traced_flags;
	g_autofree char *totals = describe_totals(recording);
	struct advice advice = {
		recording,
		flags & TRACED_FLOW && !screen->options->no_heading
			? "For the log of entries and returns, add --format text."
			: "For whole tables and stacks, add -o trace.html or --format text."
	};
	int note_lines = screen->options->for_people
				 ? (int)MIN(2 * recording->notes->len, NOTE_LINES_MAX)
				 : 0;
	int left = count_parts(flags);
	/* Slow calls always come with all calls, which then only add detail. */
	bool lists_answers = count_parts(flags & ~TRACED_SLOW_CALLS) > 1;

	sections_title(screen, recording, totals);

	/* The answers come first, and are known only once the parts have been written. */
	struct screen body = screen_new(screen->options);

	body.lines = screen->lines + (lists_answers ? left + 1 : 0);

	int first_line = body.lines;

	if (lists_answers)
		screen_line(screen, "%s", "");
	for (const struct part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
		if (!(part->flags & flags))
			continue;
		body.reserved = ADVICE_LINES + note_lines;
		body.reserved += screen_room(&body) * (left - 1) / left;
		left--;

		struct trace_finding finding = part->write(&body, recording);

		if (lists_answers && finding.answer)
			screen_line(screen, "%s", finding.answer);
		g_free(finding.answer);
		if (finding.arguments && !advice.count)
			advice_add(&advice, finding.arguments, "%s:", finding.purpose);
		g_free(finding.arguments);
	}
	g_string_append(screen->text, body.text->str);
	screen->lines += body.lines - first_line;
	g_string_free(body.text, true);
	advice_finish(&advice, screen);
}
