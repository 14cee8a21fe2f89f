#include "format/summary_tables/summary_tables.h"

#include <inttypes.h>

#include "format/summary_tables/summary_tables_private.h"
#include "recording/intern/keys.h"

static void clear_summary(void *pointer)
{
	struct summary_table *summary = pointer;

	g_free(summary->title);
	table_free(summary->table);
	g_array_unref(summary->keys);
}

struct summary_table *summary_begin(struct summary_builder *builder, const char *id, char *title,
				    const char *const *columns, enum summary_detail detail)
{
	struct summary_table summary = { id, title, detail, .table = table_new(columns),
					 .keys = g_array_new(false, true, sizeof(uint32_t)) };

	return &g_array_index(g_array_append_val(builder->all, summary), struct summary_table,
			      builder->all->len - 1);
}

bool summary_add_row(const struct summary_builder *builder, struct summary_table *summary,
		     uint32_t key)
{
	if (builder->options->rows && summary->keys->len == builder->options->rows) {
		summary->table->rows_left_out++;
		return false;
	}
	g_array_append_val(summary->keys, key);
	return true;
}

static int compare_descending(const void *one, const void *other, void *offset)
{
	int64_t first = G_STRUCT_MEMBER(int64_t, one, GPOINTER_TO_SIZE(offset));
	int64_t second = G_STRUCT_MEMBER(int64_t, other, GPOINTER_TO_SIZE(offset));

	return (first < second) - (first > second);
}

GArray *summary_sorted(const GArray *rows, size_t offset)
{
	GArray *sorted = g_array_new(false, false, g_array_get_element_size((GArray *)rows));

	g_array_append_vals(sorted, rows->data, rows->len);
	g_array_sort_with_data(sorted, compare_descending, GSIZE_TO_POINTER(offset));
	return sorted;
}

void summary_add_marked_frame(struct table *table, const struct recording *recording, int64_t id,
			      const char *marks)
{
	const struct frame *frame = id == TRACE_UNKNOWN ? NULL : recording_frame(recording, id);
	g_autoptr(GString) text = g_string_new(NULL);

	if (frame && (*frame->name || !frame->file))
		label_append(&(struct view){ 0 }, frame, "", text);
	else if (frame)
		label_append_location(&(struct view){ 0 }, frame, "", text);
	table_add_text(table, frame ? g_string_append(text, marks)->str : "-");
}

void summary_add_frame(struct table *table, const struct recording *recording, int64_t id)
{
	summary_add_marked_frame(table, recording, id, "");
}

void summary_add_place(struct table *table, struct place place)
{
	g_autoptr(GString) text = g_string_new(NULL);

	place_append(place, text);
	table_add_text(table, text->str);
}

void summary_add_count(struct table *table, int64_t count)
{
	if (count == TRACE_UNKNOWN)
		table_add_text(table, NULL);
	else
		table_add_integer(table, count);
}

/* A function with no counted calls needs no mark: all its time is from calls begun earlier. */
static char *describe_partial_calls(const struct call_row *row)
{
	GString *marks = g_string_new(NULL);
	g_autofree char *earlier = table_format_duration(row->earlier_self_ns);

	if (row->unfinished)
		g_string_append_printf(marks, " [%" PRId64 " unfinished]", row->unfinished);
	if (row->calls && row->earlier_self_ns)
		g_string_append_printf(marks, " [%s of self in calls begun earlier]", earlier);
	return g_string_free(marks, false);
}

static void add_calls(struct summary_builder *builder)
{
	static const char *const columns[] = { "calls",	  "total",    "self", "self/call",
					       "longest", "function", NULL };
	bool by_total = builder->options->by_total;
	g_autoptr(GArray) shown = summary_shown_calls(builder);
	g_autoptr(GArray) rows =
		summary_sorted(shown, by_total ? offsetof(struct call_row, total_ns)
					       : offsetof(struct call_row, self_ns));
	struct summary_table *summary = summary_begin(
		builder, "Calls", g_strdup_printf("Calls, by %s time", by_total ? "total" : "self"),
		columns, DETAIL_FUNCTION);

	for (guint index = 0; index < rows->len; index++) {
		const struct call_row *row = &g_array_index(rows, struct call_row, index);

		if (!summary_add_row(builder, summary, row->frame))
			continue;

		g_autofree char *marks = describe_partial_calls(row);
		int64_t counted_self_ns = MAX(row->self_ns - row->earlier_self_ns, 0);

		table_add_integer(summary->table, row->calls);
		table_add_duration(summary->table, row->total_ns);
		table_add_duration(summary->table, row->self_ns);
		table_add_duration(summary->table,
				   row->calls ? counted_self_ns / row->calls : TRACE_UNKNOWN);
		table_add_duration(summary->table, row->max_ns ?: TRACE_UNKNOWN);
		summary_add_marked_frame(summary->table, builder->recording, row->frame, marks);
	}
}

/* A new table of source path -> GPtrArray of its lines, which is empty if the file changed. */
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

static void add_lines(struct summary_builder *builder)
{
	static const char *const columns[] = { "hits", "total", "per hit", "line", "source", NULL };
	g_autoptr(GArray) rows =
		summary_sorted(builder->tables[TABLE_LINES], offsetof(struct line_row, total_ns));
	g_autoptr(GHashTable) sources = split_sources(builder->recording);
	struct summary_table *summary = summary_begin(
		builder, "Lines", g_strdup("Lines, by their time with all that they call"), columns,
		DETAIL_NONE);

	for (guint index = 0; index < rows->len; index++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, index);
		const struct frame *frame = recording_frame(builder->recording, row->frame);
		const GPtrArray *text = builder->options->no_source
						? NULL
						: g_hash_table_lookup(sources, frame->path);

		if (!summary_shows_frame(builder, frame) || !summary_add_row(builder, summary, 0))
			continue;
		table_add_integer(summary->table, row->hits);
		table_add_duration(summary->table, row->total_ns);
		table_add_duration(summary->table,
				   row->hits ? row->total_ns / row->hits : TRACE_UNKNOWN);
		summary_add_frame(summary->table, builder->recording, row->frame);
		table_add_text(summary->table, text && frame->line - 1 < text->len
						       ? text->pdata[frame->line - 1]
						       : "");
	}
}

GArray *summary_sum_by_class(const GArray *sites)
{
	g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
	GArray *classes = g_array_new(false, false, sizeof(struct site_row));

	for (guint index = 0; index < sites->len; index++) {
		const struct site_row *site = &g_array_index(sites, struct site_row, index);
		guint slot = key_number(slots, site->class);

		if (slot == classes->len)
			g_array_append_vals(classes, &(struct site_row){ site->class }, 1);

		struct site_row *sum = &g_array_index(classes, struct site_row, slot);

		sum->created = summary_sum(sum->created, site->created);
		sum->freed = summary_sum(sum->freed, site->freed);
	}
	return classes;
}

static void add_objects(struct summary_builder *builder, const GArray *unsorted, bool by_site)
{
	const char *const columns[] = {
		"created", "freed", "alive", "class", by_site ? "created at" : NULL, NULL
	};
	g_autoptr(GArray) rows = summary_sorted(unsorted, offsetof(struct site_row, created));
	struct summary_table *summary = summary_begin(
		builder, by_site ? "Object sites" : "Objects",
		g_strdup(by_site ? "Objects, by where they were created" : "Objects, by class"),
		columns, DETAIL_NONE);

	for (guint index = 0; index < rows->len; index++) {
		const struct site_row *row = &g_array_index(rows, struct site_row, index);
		const struct frame *site =
			row->frame == TRACE_UNKNOWN || !by_site
				? &view_no_frames
				: recording_frame(builder->recording, row->frame);

		if ((by_site && !summary_shows_frame(builder, site)) ||
		    !summary_add_row(builder, summary, 0))
			continue;
		table_add_integer(summary->table, row->created);
		summary_add_count(summary->table, row->freed);
		summary_add_count(summary->table,
				  row->freed == TRACE_UNKNOWN
					  ? TRACE_UNKNOWN
					  : MAX(row->created - row->freed, TRACE_UNKNOWN));
		table_add_text(summary->table, row->class);
		if (by_site)
			summary_add_frame(summary->table, builder->recording, row->frame);
	}
}

/* An import takes at least as long as any that it causes, so the longest still form a tree. */
static void add_imports(struct summary_builder *builder)
{
	static const char *const columns[] = { "total", "self", "pid", "module", NULL };
	const GArray *rows = builder->tables[TABLE_IMPORTS];
	g_autoptr(GArray) longest = summary_sorted(rows, offsetof(struct import_row, total_ns));
	guint limit = builder->options->rows;
	int64_t min_ns = limit && limit < rows->len
				 ? g_array_index(longest, struct import_row, limit - 1).total_ns
				 : 0;
	struct summary_table *summary = summary_begin(
		builder, "Imports", g_strdup("Imports, each under the one that caused it"), columns,
		DETAIL_NONE);

	summary->is_tree = true;
	for (guint index = 0; index < rows->len; index++) {
		const struct import_row *row = &g_array_index(rows, struct import_row, index);

		summary->table->rows_left_out += row->total_ns < min_ns;
		if (row->total_ns < min_ns || !summary_add_row(builder, summary, 0))
			continue;

		g_autofree char *name = g_strdup_printf(
			"%*s%s%s", 2 * (int)MIN(row->depth, SUMMARY_INDENT_MAX), "", row->module,
			*row->module == '[' ? ""
			: row->failed	    ? " [failed]"
			: row->unfinished   ? " [unfinished]"
					    : "");

		table_add_duration(summary->table, row->total_ns);
		table_add_duration(summary->table, row->self_ns);
		table_add_integer(summary->table, row->pid);
		table_add_text(summary->table, name);
	}
}

bool summary_has_own_code(const struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++)
		if (recording_frame(recording, id)->is_own)
			return true;
	return false;
}

static GArray *build_tables(const struct report_options *options, const struct recording *recording,
			    bool is_for_page)
{
	g_autoptr(GHashTable) stacks_by_label =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct summary_builder builder = {
		.options = options,
		.recording = recording,
		.tables = recording->trace.tables,
		.all = g_array_new(false, false, sizeof(struct summary_table)),
		.is_for_page = is_for_page,
		.has_own_code = summary_has_own_code(recording),
		.stacks_by_label = stacks_by_label,
	};
	g_autoptr(GArray) classes = summary_sum_by_class(builder.tables[TABLE_SITES]);

	g_array_set_clear_func(builder.all, clear_summary);
	if (recording_traces(recording, TRACED_CALLS))
		add_calls(&builder);
	if (recording_traces(recording, TRACED_SLOW_CALLS))
		summary_add_slow_calls(&builder);
	if (recording_traces(recording, TRACED_LINES))
		add_lines(&builder);
	if (recording_traces(recording, TRACED_GC))
		summary_add_gc(&builder);
	if (recording_traces(recording, TRACED_OBJECTS)) {
		add_objects(&builder, classes, false);
		add_objects(&builder, builder.tables[TABLE_SITES], true);
	}
	if (recording_traces(recording, TRACED_IMPORTS))
		add_imports(&builder);
	if (recording_is(recording, RECORDING_ALLOC))
		summary_add_heap(&builder);
	return builder.all;
}

GArray *summary_tables_new(const struct report_options *options, const struct recording *recording)
{
	return build_tables(options, recording, true);
}

GArray *summary_tables_new_for_text(const struct report_options *options,
				    const struct recording *recording)
{
	return build_tables(options, recording, false);
}
