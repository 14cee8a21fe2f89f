#include "recording/text/trace_summary.h"

#include <inttypes.h>

#include "recording/text/amount.h"

#define COUNT_ROWS (-1)

void trace_note_unfinished(struct recording *recording)
{
	const struct trace *trace = &recording->trace;
	uint64_t count = 0;

	for (guint index = 0; index < trace->tables[TABLE_CALLS]->len; index++)
		count += TRACE_ROW(trace, TABLE_CALLS, call_row, index)->unfinished;

	g_autofree char *note =
		count == 1 ? g_strdup("1 call was unfinished, and counts with its time so far.")
			   : g_strdup_printf(
				     "%" PRIu64
				     " calls were unfinished, and count with their time so far.",
				     count);

	if (count)
		recording_add_note(recording, note);
}

static char *describe_counts(const struct recording *recording, bool with_commas)
{
	static const struct {
		enum traced_flags option;
		const char *noun;
		enum trace_table table;
		int offset; /* of the field to add up */
	} figures[] = {
		{ TRACED_CALLS, "call", TABLE_CALLS, offsetof(struct call_row, calls) },
		{ TRACED_LINES, "line", TABLE_LINES, offsetof(struct line_row, hits) },
		{ TRACED_GC, "collection", TABLE_COLLECTIONS, COUNT_ROWS },
		{ TRACED_OBJECTS, "object", TABLE_SITES, offsetof(struct site_row, created) },
		{ TRACED_IMPORTS, "import", TABLE_IMPORTS, COUNT_ROWS },
		{ TRACED_FLOW, "flow event", TABLE_STEPS, COUNT_ROWS },
	};
	const struct trace *trace = &recording->trace;
	GString *text = g_string_new(NULL);

	for (size_t at = 0; at < G_N_ELEMENTS(figures); at++) {
		enum trace_table table = figures[at].table;
		uint64_t sum = table == TABLE_STEPS ? trace->steps_shown_only : 0;

		if (!recording_traces(recording, figures[at].option))
			continue;
		for (guint index = 0; index < trace->tables[table]->len; index++)
			sum += figures[at].offset == COUNT_ROWS
				       ? 1
				       : trace_cells(trace, table, index)[figures[at].offset /
									  sizeof(union trace_cell)]
						 .number;

		g_autofree char *number =
			with_commas ? amount_number(sum) : g_strdup_printf("%" PRIu64, sum);

		g_string_append_printf(text, "%s%s %s%s", text->len ? ", " : "", number,
				       figures[at].noun, sum == 1 ? "" : "s");
	}
	return g_string_free(text, false);
}

char *trace_describe_counts(const struct recording *recording)
{
	return describe_counts(recording, true);
}

char *trace_describe_counts_in_digits(const struct recording *recording)
{
	return describe_counts(recording, false);
}
