#include "format/summary_tables/summary_tables.h"

#include <inttypes.h>

#include "format/summary_tables/summary_tables_private.h"
#include "recording/text/label.h"

static void clear_sheet(void *pointer)
{
	struct sheet *sheet = pointer;

	g_free(sheet->title);
	table_free(sheet->table);
	g_array_unref(sheet->keys);
}

struct sheet *sheets_begin(struct sheets *sheets, const char *id, char *title,
			   const char *const *columns, enum sheet_detail detail)
{
	struct sheet sheet = { id, title, detail, .table = table_new(columns),
			       .keys = g_array_new(false, true, sizeof(uint32_t)) };

	return &g_array_index(g_array_append_val(sheets->all, sheet), struct sheet,
			      sheets->all->len - 1);
}

bool sheets_add_row(const struct sheets *sheets, struct sheet *sheet, uint32_t key)
{
	if (sheets->options->rows && sheet->keys->len == sheets->options->rows) {
		sheet->table->rows_left_out++;
		return false;
	}
	g_array_append_val(sheet->keys, key);
	return true;
}

static int compare_descending(const void *one, const void *other, void *offset)
{
	int64_t first = G_STRUCT_MEMBER(int64_t, one, GPOINTER_TO_SIZE(offset));
	int64_t second = G_STRUCT_MEMBER(int64_t, other, GPOINTER_TO_SIZE(offset));

	return (first < second) - (first > second);
}

GArray *sheets_sorted(const GArray *rows, size_t offset)
{
	GArray *sorted = g_array_copy((GArray *)rows);

	g_array_sort_with_data(sorted, compare_descending, GSIZE_TO_POINTER(offset));
	return sorted;
}

static void add_marked_frame(struct table *table, const struct recording *recording, int64_t id,
			     const char *marks)
{
	const struct frame *frame = id == TRACE_UNKNOWN ? NULL : recording_frame(recording, id);
	g_autoptr(GString) text = g_string_new(NULL);

	if (frame && (*frame->name || !frame->file))
		label_append(&(struct view){ 0 }, frame, "", text);
	else if (frame)
		label_append_place(&(struct view){ 0 }, frame, "", text);
	table_add_text(table, frame ? g_string_append(text, marks)->str : "-");
}

void sheets_add_frame(struct table *table, const struct recording *recording, int64_t id)
{
	add_marked_frame(table, recording, id, "");
}

void sheets_add_count(struct table *table, int64_t count)
{
	if (count == TRACE_UNKNOWN)
		table_add_text(table, NULL);
	else
		table_add_integer(table, count);
}

/* A function with no calls needs no mark: all of its time is from before. */
static char *describe_partial_calls(const struct call_row *row)
{
	GString *marks = g_string_new(NULL);
	g_autofree char *earlier = table_spell_duration(row->earlier_self_ns);

	if (row->unfinished)
		g_string_append_printf(marks, " [%" PRId64 " unfinished]", row->unfinished);
	if (row->calls && row->earlier_self_ns)
		g_string_append_printf(marks, " [%s of self in calls begun earlier]", earlier);
	return g_string_free(marks, false);
}

static void add_calls(struct sheets *sheets)
{
	static const char *const columns[] = { "calls",	  "total",    "self", "self/call",
					       "longest", "function", NULL };
	bool by_total = sheets->options->by_total;
	g_autoptr(GArray) rows = sheets_sorted(sheets->tables[TABLE_CALLS],
					       by_total ? offsetof(struct call_row, total_ns)
							: offsetof(struct call_row, self_ns));
	struct sheet *sheet = sheets_begin(
		sheets, "Calls", g_strdup_printf("Calls, by %s time", by_total ? "total" : "self"),
		columns, DETAIL_FUNCTION);

	for (guint index = 0; index < rows->len; index++) {
		const struct call_row *row = &g_array_index(rows, struct call_row, index);

		if (!sheets_add_row(sheets, sheet, row->frame))
			continue;

		g_autofree char *marks = describe_partial_calls(row);
		int64_t counted_self_ns = MAX(row->self_ns - row->earlier_self_ns, 0);

		table_add_integer(sheet->table, row->calls);
		table_add_duration(sheet->table, row->total_ns);
		table_add_duration(sheet->table, row->self_ns);
		table_add_duration(sheet->table,
				   row->calls ? counted_self_ns / row->calls : TRACE_UNKNOWN);
		table_add_duration(sheet->table, row->max_ns ?: TRACE_UNKNOWN);
		add_marked_frame(sheet->table, sheets->recording, row->frame, marks);
	}
}

static void add_slices(struct sheets *sheets)
{
	static const char *const columns[] = {
		"duration", "start", "pid", "tid", "function", NULL
	};
	const struct recording *recording = sheets->recording;
	g_autoptr(GArray) rows =
		sheets_sorted(sheets->tables[TABLE_SLICES], offsetof(struct slice_row, length_ns));
	g_autofree char *bar = table_spell_duration((int64_t)recording->metadata.min_slice_ns);
	struct sheet *sheet =
		sheets_begin(sheets, "Slow calls",
			     g_strdup_printf("Calls of %s or more, the slowest first", bar),
			     columns, DETAIL_STACK);

	for (guint index = 0; index < rows->len; index++) {
		const struct slice_row *row = &g_array_index(rows, struct slice_row, index);

		if (row->stack == STACK_EMPTY || !sheets_add_row(sheets, sheet, row->stack))
			continue;
		table_add_duration(sheet->table, row->length_ns);
		table_add_real(sheet->table, (double)row->start_ns / 1e9);
		table_add_integer(sheet->table, row->pid);
		table_add_integer(sheet->table, row->tid);
		add_marked_frame(sheet->table, recording,
				 recording_stack(recording, row->stack)->frame,
				 row->unfinished ? " [unfinished]" : "");
	}
}

/* path -> its lines */
static GHashTable *split_sources(const struct recording *recording)
{
	GHashTable *lines =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

	for (guint index = 0; index < recording->sources->len; index++) {
		const struct source *source =
			&g_array_index(recording->sources, struct source, index);
		g_autofree char **parts =
			source->changed ? NULL : g_strsplit(source->text, "\n", -1);
		GPtrArray *kept = g_ptr_array_new_with_free_func(g_free);

		for (char **part = parts; part && *part; part++)
			g_ptr_array_add(kept, g_strdelimit(g_strstrip(*part), "\t", ' '));
		g_hash_table_insert(lines, (char *)source->path, kept);
	}
	return lines;
}

static void add_lines(struct sheets *sheets)
{
	static const char *const columns[] = { "hits", "total", "per hit", "line", "source", NULL };
	g_autoptr(GArray) rows =
		sheets_sorted(sheets->tables[TABLE_LINES], offsetof(struct line_row, total_ns));
	g_autoptr(GHashTable) sources = split_sources(sheets->recording);
	struct sheet *sheet = sheets_begin(sheets, "Lines",
					   g_strdup("Lines, by their time with all that they call"),
					   columns, DETAIL_NONE);

	for (guint index = 0; index < rows->len; index++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, index);
		const struct frame *frame = recording_frame(sheets->recording, row->frame);
		const GPtrArray *text = sheets->options->no_source
						? NULL
						: g_hash_table_lookup(sources, frame->path);

		if (!sheets_add_row(sheets, sheet, 0))
			continue;
		table_add_integer(sheet->table, row->hits);
		table_add_duration(sheet->table, row->total_ns);
		table_add_duration(sheet->table,
				   row->hits ? row->total_ns / row->hits : TRACE_UNKNOWN);
		sheets_add_frame(sheet->table, sheets->recording, row->frame);
		table_add_text(sheet->table, text && frame->line - 1 < text->len
						     ? text->pdata[frame->line - 1]
						     : "");
	}
}

static GArray *sum_by_class(const GArray *sites)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	GArray *classes = g_array_new(false, false, sizeof(struct site_row));

	for (guint index = 0; index < sites->len; index++) {
		const struct site_row *site = &g_array_index(sites, struct site_row, index);
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, site->class));

		if (!place) {
			place = g_array_append_vals(classes, &(struct site_row){ site->class }, 1)
					->len;
			g_hash_table_insert(places, (char *)site->class, GUINT_TO_POINTER(place));
		}

		struct site_row *sum = &g_array_index(classes, struct site_row, place - 1);

		sum->created = sheets_sum(sum->created, site->created);
		sum->freed = sheets_sum(sum->freed, site->freed);
	}
	return classes;
}

static void add_objects(struct sheets *sheets, const GArray *unsorted, bool by_site)
{
	const char *const columns[] = {
		"created", "freed", "alive", "class", by_site ? "created at" : NULL, NULL
	};
	g_autoptr(GArray) rows = sheets_sorted(unsorted, offsetof(struct site_row, created));
	struct sheet *sheet = sheets_begin(
		sheets, by_site ? "Object sites" : "Objects",
		g_strdup(by_site ? "Objects, by where they were created" : "Objects, by class"),
		columns, DETAIL_NONE);

	for (guint index = 0; index < rows->len; index++) {
		const struct site_row *row = &g_array_index(rows, struct site_row, index);

		if (!sheets_add_row(sheets, sheet, 0))
			continue;
		table_add_integer(sheet->table, row->created);
		sheets_add_count(sheet->table, row->freed);
		sheets_add_count(sheet->table,
				 row->freed == TRACE_UNKNOWN
					 ? TRACE_UNKNOWN
					 : MAX(row->created - row->freed, TRACE_UNKNOWN));
		table_add_text(sheet->table, row->class);
		if (by_site)
			sheets_add_frame(sheet->table, sheets->recording, row->frame);
	}
}

/* An import takes at least as long as any that it causes, so the longest still form a tree. */
static void add_imports(struct sheets *sheets)
{
	static const char *const columns[] = { "total", "self", "pid", "module", NULL };
	const GArray *rows = sheets->tables[TABLE_IMPORTS];
	g_autoptr(GArray) longest = sheets_sorted(rows, offsetof(struct import_row, total_ns));
	guint limit = sheets->options->rows;
	int64_t bar_ns = limit && limit < rows->len
				 ? g_array_index(longest, struct import_row, limit - 1).total_ns
				 : 0;
	struct sheet *sheet = sheets_begin(sheets, "Imports",
					   g_strdup("Imports, each under the one that caused it"),
					   columns, DETAIL_NONE);

	sheet->is_tree = true;
	for (guint index = 0; index < rows->len; index++) {
		const struct import_row *row = &g_array_index(rows, struct import_row, index);

		sheet->table->rows_left_out += row->total_ns < bar_ns;
		if (row->total_ns < bar_ns || !sheets_add_row(sheets, sheet, 0))
			continue;

		g_autofree char *name = g_strdup_printf(
			"%*s%s%s", 2 * (int)MIN(row->depth, SHEETS_INDENT_MAX), "", row->module,
			*row->module == '[' ? ""
			: row->failed	    ? " [failed]"
			: row->unfinished   ? " [unfinished]"
					    : "");

		table_add_duration(sheet->table, row->total_ns);
		table_add_duration(sheet->table, row->self_ns);
		table_add_integer(sheet->table, row->pid);
		table_add_text(sheet->table, name);
	}
}

GArray *sheets_new(const struct report_options *options, const struct recording *recording)
{
	struct sheets sheets = { options, recording, recording->trace.tables,
				 g_array_new(false, false, sizeof(struct sheet)) };
	g_autoptr(GArray) classes = sum_by_class(sheets.tables[TABLE_SITES]);

	g_array_set_clear_func(sheets.all, clear_sheet);
	if (recording_traces(recording, TRACED_CALLS))
		add_calls(&sheets);
	if (recording_traces(recording, TRACED_SLOW_CALLS))
		add_slices(&sheets);
	if (recording_traces(recording, TRACED_LINES))
		add_lines(&sheets);
	if (recording_traces(recording, TRACED_GC))
		sheets_add_collections(&sheets);
	if (recording_traces(recording, TRACED_OBJECTS)) {
		add_objects(&sheets, classes, false);
		add_objects(&sheets, sheets.tables[TABLE_SITES], true);
	}
	if (recording_traces(recording, TRACED_IMPORTS))
		add_imports(&sheets);
	if (recording_is(recording, RECORDING_ALLOC))
		sheets_add_heap(&sheets);
	return sheets.all;
}
