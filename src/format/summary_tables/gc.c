/* The sheets of collections: by generation, by cause, and one by one. */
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

/* `rows` has the longest first. */
static void add_pauses(struct table *table, const char *name, const struct collection_row *rows,
		       guint count)
{
	static const unsigned int percentiles[] = { 50, 90, 99, 100 };
	int64_t pause_ns = 0, collected = 0;

	for (guint index = 0; index < count; index++) {
		pause_ns = sheets_sum(pause_ns, rows[index].pause_ns);
		collected = sheets_sum(collected, rows[index].collected);
	}
	table_add_text(table, name);
	table_add_integer(table, count);
	sheets_add_count(table, collected);
	table_add_duration(table, pause_ns);
	/* By nearest rank. */
	for (size_t at = 0; at < G_N_ELEMENTS(percentiles); at++)
		table_add_duration(
			table,
			rows[count - ((uint64_t)count * percentiles[at] + 99) / 100].pause_ns);
}

static void add_generations(struct sheets *sheets, const GArray *by_pause)
{
	static const char *const columns[] = { "generation", "collections", "collected",
					       "pause",	     "p50",	    "p90",
					       "p99",	     "longest",	    NULL };
	/* The sort is stable. */
	g_autoptr(GArray) rows =
		sheets_sorted(by_pause, offsetof(struct collection_row, generation));
	struct sheet *sheet = sheets_begin(
		sheets, "GC pauses", g_strdup("Collections, by generation"), columns, DETAIL_NONE);

	for (guint end = rows->len, first; end; end = first) {
		int64_t generation = row_at(rows, end - 1)->generation;
		g_autofree char *name = g_strdup_printf("%" PRId64, generation);

		for (first = end; first && row_at(rows, first - 1)->generation == generation;)
			first--;
		if (end - first < rows->len || generation != TRACE_UNKNOWN)
			add_pauses(sheet->table, generation == TRACE_UNKNOWN ? "unknown" : name,
				   row_at(rows, first), end - first);
	}
	if (by_pause->len)
		add_pauses(sheet->table, "all", row_at(by_pause, 0), by_pause->len);
	g_array_set_size(sheet->keys, table_row_count(sheet->table));
}

static void add_innermost(struct table *table, const struct recording *recording, uint32_t stack)
{
	/* The line of script code says more than the function in C that it called. */
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, stack)->frame);

		if (frame_is_nameless_script(frame) || (frame_is_script(frame) && frame->file &&
							!languages_have_builtin_file(frame->file)))
			break;
	}
	sheets_add_frame(table, recording,
			 stack == STACK_EMPTY ? TRACE_UNKNOWN
					      : (int64_t)recording_stack(recording, stack)->frame);
}

static void add_causes(struct sheets *sheets, const GArray *by_pause)
{
	static const char *const columns[] = { "collections", "collected",  "pause",
					       "longest",     "set off by", NULL };
	g_autoptr(GArray) rows = sheets_sorted(by_pause, offsetof(struct collection_row, stack));
	g_autoptr(GArray) unsorted = g_array_new(false, false, sizeof(struct cause));
	struct sheet *sheet = sheets_begin(sheets, "GC causes",
					   g_strdup("Collections, by the stack that set them off"),
					   columns, DETAIL_STACK);

	sheet->is_brief = true;
	for (guint index = 0; index < rows->len; index++) {
		const struct collection_row *row = row_at(rows, index);

		if (!index || row[-1].stack != row->stack)
			g_array_append_vals(
				unsorted,
				&(struct cause){ row->stack, .longest_ns = row->pause_ns }, 1);

		struct cause *cause = &g_array_index(unsorted, struct cause, unsorted->len - 1);

		cause->count++;
		cause->pause_ns = sheets_sum(cause->pause_ns, row->pause_ns);
		cause->collected = sheets_sum(cause->collected, row->collected);
	}

	g_autoptr(GArray) causes = sheets_sorted(unsorted, offsetof(struct cause, pause_ns));

	for (guint index = 0; index < causes->len; index++) {
		const struct cause *cause = &g_array_index(causes, struct cause, index);

		if (!sheets_add_row(sheets, sheet, cause->stack))
			continue;
		table_add_integer(sheet->table, cause->count);
		sheets_add_count(sheet->table, cause->collected);
		table_add_duration(sheet->table, cause->pause_ns);
		table_add_duration(sheet->table, cause->longest_ns);
		add_innermost(sheet->table, sheets->recording, cause->stack);
	}
}

static void add_each(struct sheets *sheets, const GArray *by_pause)
{
	static const char *const columns[] = { "pause",	     "start",	  "pid",	"tid",
					       "generation", "collected", "set off by", NULL };
	struct sheet *sheet =
		sheets_begin(sheets, "Collections", g_strdup("Collections, the longest first"),
			     columns, DETAIL_STACK_ON_PAGE);

	for (guint index = 0; index < by_pause->len; index++) {
		const struct collection_row *row = row_at(by_pause, index);

		if (!sheets_add_row(sheets, sheet, row->stack))
			continue;
		table_add_duration(sheet->table, row->pause_ns);
		table_add_real(sheet->table, (double)row->start_ns / 1e9);
		table_add_integer(sheet->table, row->pid);
		table_add_integer(sheet->table, row->tid);
		sheets_add_count(sheet->table, row->generation);
		sheets_add_count(sheet->table, row->collected);
		add_innermost(sheet->table, sheets->recording, row->stack);
	}
}

void sheets_add_collections(struct sheets *sheets)
{
	g_autoptr(GArray) by_pause = sheets_sorted(sheets->tables[TABLE_COLLECTIONS],
						   offsetof(struct collection_row, pause_ns));

	add_generations(sheets, by_pause);
	add_causes(sheets, by_pause);
	add_each(sheets, by_pause);
}
