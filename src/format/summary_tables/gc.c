/* The summary tables of garbage collections: by generation, by triggering stack, and singly. */
#include <inttypes.h>

#include "format/summary_tables/summary_tables_private.h"
#include "runtime/languages.h"

struct cause {
	int64_t stack, count, pause_ns, longest_ns, collected;
};

static const struct collection_row *row_at(const GArray *rows, guint index)
{
	return &g_array_index(rows, struct collection_row, index);
}

/* `rows` must be sorted with the longest pause first. */
static void add_pauses(struct table *table, const char *name, const struct collection_row *rows,
		       guint count)
{
	static const unsigned int percentiles[] = { 50, 90, 99, 100 };
	int64_t pause_ns = 0, collected = 0;

	for (guint index = 0; index < count; index++) {
		pause_ns = summary_sum(pause_ns, rows[index].pause_ns);
		collected = summary_sum(collected, rows[index].collected);
	}
	table_add_text(table, name);
	table_add_integer(table, count);
	summary_add_count(table, collected);
	table_add_duration(table, pause_ns);
	/* Nearest-rank percentiles. */
	for (size_t at = 0; at < G_N_ELEMENTS(percentiles); at++)
		table_add_duration(
			table,
			rows[count - ((uint64_t)count * percentiles[at] + 99) / 100].pause_ns);
}

static const char *const generation_columns[] = { "generation", "collections", "collected",
						  "pause",	"p50",	       "p90",
						  "p99",	"longest",     NULL };

static void fill_generations(struct table *table, const GArray *by_pause)
{
	/* The sort is stable, so each generation stays ordered by pause. */
	g_autoptr(GArray) rows =
		summary_sorted(by_pause, offsetof(struct collection_row, generation));

	for (guint end = rows->len, first; end; end = first) {
		int64_t generation = row_at(rows, end - 1)->generation;
		g_autofree char *name = g_strdup_printf("%" PRId64, generation);

		for (first = end; first && row_at(rows, first - 1)->generation == generation;)
			first--;
		if (end - first < rows->len || generation != TRACE_UNKNOWN)
			add_pauses(table, generation == TRACE_UNKNOWN ? "unknown" : name,
				   row_at(rows, first), end - first);
	}
	if (by_pause->len)
		add_pauses(table, "all", row_at(by_pause, 0), by_pause->len);
}

struct table *summary_generations_new(const struct recording *recording)
{
	g_autoptr(GArray) by_pause = summary_sorted(recording->trace.tables[TABLE_COLLECTIONS],
						    offsetof(struct collection_row, pause_ns));
	struct table *table = table_new(generation_columns);

	fill_generations(table, by_pause);
	return table;
}

static void add_generations(struct summary_builder *builder, const GArray *by_pause)
{
	struct summary_table *summary =
		summary_begin(builder, "GC pauses", g_strdup("Collections, by generation"),
			      generation_columns, DETAIL_NONE);

	fill_generations(summary->table, by_pause);
	g_array_set_size(summary->keys, table_row_count(summary->table));
}

static bool is_line_of_script(const struct frame *frame)
{
	return frame_is_nameless_script(frame) ||
	       (frame_is_script(frame) && frame->file && !languages_have_builtin_file(frame->file));
}

static void add_innermost(struct table *table, const struct summary_builder *builder,
			  uint32_t stack)
{
	const struct recording *recording = builder->recording;
	struct place place = { 0 };

	if (builder->is_for_page || summary_is_own(builder))
		place = place_of_stack(recording, stack);
	if (place_is_own(place)) {
		summary_add_place(table, place);
		return;
	}
	/* A line of script code is more useful than the C function that it called. */
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, stack)->frame);

		if (is_line_of_script(frame) && !frame->is_hidden)
			break;
	}
	summary_add_frame(table, recording,
			  stack == STACK_EMPTY ? TRACE_UNKNOWN
					       : (int64_t)recording_stack(recording, stack)->frame);
}

static GArray *sort_by_shared_stack(struct summary_builder *builder, const GArray *by_pause)
{
	g_autoptr(GArray) rows = g_array_copy((GArray *)by_pause);

	for (guint index = 0; index < rows->len; index++) {
		struct collection_row *row = &g_array_index(rows, struct collection_row, index);

		row->stack = summary_shared_stack(builder, row->stack);
	}
	return summary_sorted(rows, offsetof(struct collection_row, stack));
}

static void add_causes(struct summary_builder *builder, const GArray *by_pause)
{
	static const char *const columns[] = { "collections", "collected",  "pause",
					       "longest",     "set off by", NULL };
	g_autoptr(GArray) rows = sort_by_shared_stack(builder, by_pause);
	g_autoptr(GArray) unsorted = g_array_new(false, false, sizeof(struct cause));
	struct summary_table *summary = summary_begin(
		builder, "GC causes", g_strdup("Collections, by the stack that set them off"),
		columns, DETAIL_STACK);

	summary->is_brief = true;
	for (guint index = 0; index < rows->len; index++) {
		const struct collection_row *row = row_at(rows, index);

		if (!index || row[-1].stack != row->stack)
			g_array_append_vals(
				unsorted,
				&(struct cause){ row->stack, .longest_ns = row->pause_ns }, 1);

		struct cause *cause = &g_array_index(unsorted, struct cause, unsorted->len - 1);

		cause->count++;
		cause->pause_ns = summary_sum(cause->pause_ns, row->pause_ns);
		cause->collected = summary_sum(cause->collected, row->collected);
	}

	g_autoptr(GArray) causes = summary_sorted(unsorted, offsetof(struct cause, pause_ns));

	for (guint index = 0; index < causes->len; index++) {
		const struct cause *cause = &g_array_index(causes, struct cause, index);

		if (!summary_add_row(builder, summary, cause->stack))
			continue;
		table_add_integer(summary->table, cause->count);
		summary_add_count(summary->table, cause->collected);
		table_add_duration(summary->table, cause->pause_ns);
		table_add_duration(summary->table, cause->longest_ns);
		add_innermost(summary->table, builder, cause->stack);
	}
}

static void add_each(struct summary_builder *builder, const GArray *by_pause)
{
	static const char *const columns[] = { "pause",	     "start",	  "pid",	"tid",
					       "generation", "collected", "set off by", NULL };
	struct summary_table *summary =
		summary_begin(builder, "Collections", g_strdup("Collections, the longest first"),
			      columns, DETAIL_STACK_ON_PAGE);

	for (guint index = 0; index < by_pause->len; index++) {
		const struct collection_row *row = row_at(by_pause, index);

		if (!summary_add_row(builder, summary, row->stack))
			continue;
		table_add_duration(summary->table, row->pause_ns);
		table_add_real(summary->table, (double)row->start_ns / 1e9);
		table_add_integer(summary->table, row->pid);
		table_add_integer(summary->table, row->tid);
		summary_add_count(summary->table, row->generation);
		summary_add_count(summary->table, row->collected);
		add_innermost(summary->table, builder, row->stack);
	}
}

void summary_add_gc(struct summary_builder *builder)
{
	g_autoptr(GArray) by_pause = summary_sorted(builder->tables[TABLE_COLLECTIONS],
						    offsetof(struct collection_row, pause_ns));

	add_generations(builder, by_pause);
	add_causes(builder, by_pause);
	add_each(builder, by_pause);
}
