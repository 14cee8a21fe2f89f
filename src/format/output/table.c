#include "format/output/table.h"

#include <inttypes.h>

#include "recording/heap.h"
#include "recording/store/schema.h"
#include "recording/store/store.h"
#include "recording/text/amount.h"

struct table *table_new(const char *const *columns)
{
	struct table table = { .columns = g_ptr_array_new(),
			       .cells = g_array_new(false, false, sizeof(struct cell)),
			       .strings = g_string_chunk_new(1 << 16) };

	for (; columns && *columns; columns++)
		g_ptr_array_add(table.columns, g_string_chunk_insert(table.strings, *columns));
	return g_memdup2(&table, sizeof(table));
}

void table_free(struct table *table)
{
	g_ptr_array_unref(table->columns);
	g_array_unref(table->cells);
	g_string_chunk_free(table->strings);
	g_free(table);
}

void table_add_text(struct table *table, const char *text)
{
	struct cell cell = { text ? CELL_TEXT : CELL_NULL };

	cell.text = text ? g_string_chunk_insert_const(table->strings, text) : NULL;
	g_array_append_val(table->cells, cell);
}

void table_add_integer(struct table *table, int64_t integer)
{
	struct cell cell = { CELL_INTEGER, .integer = integer };

	g_array_append_val(table->cells, cell);
}

void table_add_real(struct table *table, double real)
{
	struct cell cell = { CELL_REAL, .real = real };

	g_array_append_val(table->cells, cell);
}

void table_add_bytes(struct table *table, int64_t bytes)
{
	struct cell cell = { CELL_BYTES, .integer = bytes };

	g_array_append_val(table->cells, cell);
}

void table_add_duration(struct table *table, int64_t length_ns)
{
	struct cell cell = { length_ns < 0 ? CELL_NULL : CELL_DURATION,
			     .integer = MAX(length_ns, 0) };

	g_array_append_val(table->cells, cell);
}

char *table_format_duration(int64_t length_ns)
{
	return amount_duration(length_ns);
}

void cell_format(const struct cell *cell, GString *text)
{
	char number[64] = "";
	g_autofree char *amount = cell->type == CELL_DURATION ? table_format_duration(cell->integer)
				  : cell->type == CELL_BYTES  ? heap_format_bytes(cell->integer)
							      : NULL;

	if (cell->type == CELL_INTEGER)
		snprintf(number, sizeof(number), "%" PRId64, cell->integer);
	else if (cell->type == CELL_REAL)
		g_ascii_formatd(number, sizeof(number), "%.3f", cell->real);
	g_string_assign(text, cell->type == CELL_TEXT ? cell->text : amount ?: number);
}

static void add_column_value(struct table *table, sqlite3_stmt *row, int column)
{
	int type = sqlite3_column_type(row, column);

	if (type == SQLITE_INTEGER)
		table_add_integer(table, sqlite3_column_int64(row, column));
	else if (type == SQLITE_FLOAT)
		table_add_real(table, sqlite3_column_double(row, column));
	else
		table_add_text(table, (const char *)sqlite3_column_text(row, column));
}

static const char *main_view(const struct recording *recording)
{
	static const struct {
		enum traced_flags option;
		const char *view;
	} traced[] = { { TRACED_CALLS, "calls" },     { TRACED_LINES, "lines" },
		       { TRACED_GC, "gcs" },	      { TRACED_OBJECTS, "objects" },
		       { TRACED_IMPORTS, "imports" }, { TRACED_FLOW, "flow" } };

	for (size_t index = 0; index < G_N_ELEMENTS(traced); index++)
		if (recording_traces(recording, traced[index].option))
			return traced[index].view;
	if (recording_is(recording, RECORDING_ALLOC))
		return "allocations";
	return recording_is(recording, RECORDING_TIMELINE) ? "intervals" : "functions";
}

static const char *order_by_total(const char *view)
{
	return g_str_equal(view, "functions") ? " ORDER BY total DESC, self DESC, function, file"
	       : g_str_equal(view, "calls")
		       ? " ORDER BY total_ns DESC, self_ns DESC, function, file"
		       : "";
}

struct table *table_of_recording(const struct report_options *options,
				 const struct recording *recording)
{
	const struct schema_view *view = schema_find_view(options->table ?: main_view(recording));
	struct store_contents contents = { options->view, !view->needs_samples, view->name,
					   .no_source = true };
	g_autofree char *sql =
		g_strconcat("SELECT * FROM ", view->name,
			    options->by_total ? order_by_total(view->name) : "", NULL);
	sqlite3 *database = store_in_memory(recording, &contents);
	struct table *table = table_new(NULL);
	sqlite3_stmt *row;

	if (sqlite3_prepare_v2(database, sql, -1, &row, NULL) != SQLITE_OK)
		g_error("cannot query the recording: %s", sqlite3_errmsg(database));
	for (int column = 0; column < sqlite3_column_count(row); column++)
		g_ptr_array_add(
			table->columns,
			g_string_chunk_insert(table->strings, sqlite3_column_name(row, column)));
	while (sqlite3_step(row) == SQLITE_ROW) {
		if (options->rows && table_row_count(table) == options->rows) {
			table->rows_left_out++;
			continue;
		}
		for (int column = 0; column < sqlite3_column_count(row); column++)
			add_column_value(table, row, column);
	}
	sqlite3_finalize(row);
	sqlite3_close(database);
	return table;
}

static void add_change(struct table *table, const struct change *change)
{
	table_add_integer(table, (int64_t)change->counts[SIDE_BEFORE]);
	table_add_integer(table, (int64_t)change->counts[SIDE_AFTER]);
	table_add_real(table, change->percents[SIDE_BEFORE]);
	table_add_real(table, change->percents[SIDE_AFTER]);
	table_add_real(table, change->points);
	table_add_integer(table, change->is_noise);
}

struct table *table_of_comparison(const struct report_options *options,
				  const struct comparison *comparison)
{
	static const char *const columns[] = {
		"kind",
		"function",
		"file",
		"self_before",
		"self_after",
		"self_before_pct",
		"self_after_pct",
		"self_change_pct",
		"self_is_noise",
		"total_before",
		"total_after",
		"total_before_pct",
		"total_after_pct",
		"total_change_pct",
		"total_is_noise",
		NULL,
	};
	g_autoptr(GArray) rows =
		comparison_rows(comparison, options->view.frames, options->by_total);
	struct table *table = table_new(columns);
	guint shown = MIN(rows->len, options->rows ?: G_MAXUINT);

	for (guint index = 0; index < shown; index++) {
		const struct comparison_row *row =
			&g_array_index(rows, struct comparison_row, index);

		table_add_text(table, row->kind);
		table_add_text(table, row->name);
		table_add_text(table, row->file);
		add_change(table, &row->self);
		add_change(table, &row->total);
	}
	table->rows_left_out = rows->len - shown;
	return table;
}
