/* The summary tables of slow calls: every slice, each entry of slow_calls.h, and by function. */
#include <inttypes.h>

#include "format/summary_tables/slow_calls.h"
#include "format/summary_tables/summary_tables_private.h"

static GArray *list_entries(const GArray *functions)
{
	GArray *slices = g_array_new(false, false, sizeof(struct slice_row));

	for (guint index = 0; index < functions->len; index++) {
		const GArray *calls = g_array_index(functions, struct slow_function, index).calls;

		for (guint at = 0; at < calls->len; at++)
			g_array_append_vals(slices,
					    g_array_index(calls, struct slow_call, at).slice, 1);
	}
	return slices;
}

static void add_slices(struct summary_builder *builder, const char *id, const GArray *slices,
		       const char *minimum)
{
	static const char *const columns[] = {
		"duration", "start", "pid", "tid", "function", NULL
	};
	const struct recording *recording = builder->recording;
	g_autoptr(GArray) rows = summary_sorted(slices, offsetof(struct slice_row, length_ns));
	struct summary_table *summary = summary_begin(
		builder, id, g_strdup_printf("Calls of %s or more, the slowest first", minimum),
		columns, DETAIL_STACK);

	for (guint index = 0; index < rows->len; index++) {
		const struct slice_row *row = &g_array_index(rows, struct slice_row, index);
		uint32_t frame = recording_stack(recording, row->stack)->frame;

		if (row->stack == STACK_EMPTY || recording_frame(recording, frame)->is_hidden ||
		    !summary_add_row(builder, summary, row->stack))
			continue;
		table_add_duration(summary->table, row->length_ns);
		table_add_real(summary->table, (double)row->start_ns / 1e9);
		table_add_integer(summary->table, row->pid);
		table_add_integer(summary->table, row->tid);
		summary_add_marked_frame(summary->table, recording, frame,
					 row->unfinished ? " [unfinished]" : "");
	}
}

static void add_function(struct table *table, const struct slow_function *function)
{
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) cause = g_string_new(NULL);

	place_append((struct place){ function->place.frame }, name);
	if (function->place.callee)
		g_string_assign(cause, function->place.callee->plain_name);
	if (function->unfinished)
		g_string_append_printf(name, " [%" PRId64 " unfinished]", function->unfinished);
	if (slow_function_has_cause(function)) {
		struct place place = function->cause;

		g_string_printf(cause, "%.0f%% in ", function->cause_percent);
		place_append(place.frame == function->place.frame ? (struct place){ place.callee }
								  : place,
			     cause);
	}
	table_add_integer(table, function->calls->len);
	table_add_duration(table, function->charged_ns);
	table_add_duration(table, slow_function_typical_ns(function));
	table_add_duration(table, slow_function_worst(function)->length_ns);
	table_add_text(table, name->str);
	table_add_text(table, cause->str);
}

static void add_functions(struct summary_builder *builder, const GArray *functions,
			  const char *minimum)
{
	static const char *const columns[] = { "calls",	   "time",	"typical", "worst",
					       "function", "mostly in", NULL };
	struct summary_table *summary = summary_begin(
		builder, "Slow calls",
		g_strdup_printf("Calls of %s or more, each under the own function that took the "
				"time. Own code is first, and a stack is that of the worst call",
				minimum),
		columns, DETAIL_STACK);

	for (guint index = 0; index < functions->len; index++) {
		const struct slow_function *function =
			&g_array_index(functions, struct slow_function, index);

		if (summary_add_row(builder, summary, slow_function_worst(function)->stack))
			add_function(summary->table, function);
	}
}

void summary_add_slow_calls(struct summary_builder *builder)
{
	const struct recording *recording = builder->recording;
	g_autofree char *minimum = table_format_duration((int64_t)recording->metadata.min_slice_ns);

	if (!builder->is_for_page && !summary_is_own(builder)) {
		add_slices(builder, "Slow calls", builder->tables[TABLE_SLICES], minimum);
		return;
	}

	g_autoptr(GArray) functions = slow_functions_new(recording);
	g_autoptr(GArray) entries = list_entries(functions);

	if (builder->is_for_page)
		add_functions(builder, functions, minimum);
	add_slices(builder, "Each slow call", entries, minimum);
}
