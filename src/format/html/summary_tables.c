#include "format/html/summary_tables.h"

#include "format/summary_tables/summary_tables.h"

#define ROWS_MAX 10000
/* Each has a stack of its own. */
#define STACKS_MAX 1000

static struct json_object *describe_cell(const struct cell *cell)
{
	if (cell->type == CELL_TEXT)
		return json_object_new_string(cell->text);
	if (cell->type == CELL_REAL)
		return json_object_new_double(cell->real);
	return cell->type == CELL_NULL ? NULL : json_object_new_int64(cell->integer);
}

static struct json_object *describe_rows(const struct table *table, size_t count)
{
	struct json_object *rows = json_object_new_array_ext((int)count + 1);

	for (size_t index = 0; index < count; index++) {
		struct json_object *row = json_object_new_array_ext((int)table->columns->len);

		for (guint column = 0; column < table->columns->len; column++)
			json_object_array_add(row, describe_cell(&table_row(table, index)[column]));
		json_object_array_add(rows, row);
	}
	return rows;
}

static struct json_object *describe_columns(const struct table *table)
{
	static const char *const kinds[] = {
		[CELL_NULL] = "count",	 [CELL_TEXT] = "text",	 [CELL_INTEGER] = "count",
		[CELL_REAL] = "seconds", [CELL_BYTES] = "bytes", [CELL_DURATION] = "duration"
	};
	struct json_object *columns = json_object_new_array();

	for (guint column = 0; column < table->columns->len; column++) {
		struct json_object *entry = json_object_new_object();
		enum cell_type type = CELL_NULL;

		for (size_t row = 0; type == CELL_NULL && row < table_row_count(table); row++)
			type = table_row(table, row)[column].type;
		json_object_object_add(entry, "name",
				       json_object_new_string(table->columns->pdata[column]));
		json_object_object_add(entry, "kind", json_object_new_string(kinds[type]));
		json_object_array_add(columns, entry);
	}
	return columns;
}

static struct json_object *describe_function(const struct function_details *details, uint32_t frame)
{
	g_autoptr(Table) latencies = function_details_latencies(details, frame);
	g_autoptr(Table) callers = function_details_callers(details, frame);
	struct json_object *entry = json_object_new_object();

	json_object_object_add(entry, "latencies",
			       describe_rows(latencies, table_row_count(latencies)));
	json_object_object_add(entry, "callers", describe_rows(callers, table_row_count(callers)));
	return entry;
}

static struct json_object *describe_sizes(const struct heap_sizes *sizes, uint32_t row)
{
	g_autoptr(Table) table = heap_sizes_table(sizes, row);
	struct json_object *entry = json_object_new_object();

	json_object_object_add(entry, "sizes", describe_rows(table, table_row_count(table)));
	return entry;
}

static struct json_object *describe_stack(const struct recording *recording, uint32_t stack)
{
	struct view view = { recording_is(recording, RECORDING_ALLOC) ? VIEW_MIXED : VIEW_SCRIPT };
	g_autofree char *text = label_stack(&view, recording, stack, "\n");
	struct json_object *entry = json_object_new_object();

	json_object_object_add(entry, "stack", json_object_new_string(text));
	return entry;
}

static struct json_object *describe_sheet(const struct recording *recording,
					  const struct sheet *sheet)
{
	struct json_object *entry = json_object_new_object(), *details = json_object_new_array();
	struct function_details *functions =
		sheet->detail == DETAIL_FUNCTION ? function_details_new(recording) : NULL;
	struct heap_sizes *sizes = sheet->detail == DETAIL_SIZES ? heap_sizes_new(recording) : NULL;
	size_t count = MIN(sheet->keys->len, sheet->detail >= DETAIL_STACK ? STACKS_MAX : ROWS_MAX);

	for (size_t index = 0; sheet->detail != DETAIL_NONE && index < count; index++) {
		uint32_t key = g_array_index(sheet->keys, uint32_t, index);

		json_object_array_add(details, functions ? describe_function(functions, key)
					       : sizes	 ? describe_sizes(sizes, key)
							 : describe_stack(recording, key));
	}
	g_clear_pointer(&functions, function_details_free);
	g_clear_pointer(&sizes, heap_sizes_free);
	json_object_object_add(entry, "id", json_object_new_string(sheet->id));
	json_object_object_add(entry, "title", json_object_new_string(sheet->title));
	json_object_object_add(entry, "isTree", json_object_new_boolean(sheet->is_tree));
	json_object_object_add(entry, "columns", describe_columns(sheet->table));
	json_object_object_add(entry, "rows", describe_rows(sheet->table, count));
	json_object_object_add(entry, "details", details);
	json_object_object_add(
		entry, "leftOut",
		json_object_new_uint64(sheet->table->rows_left_out + sheet->keys->len - count));
	return entry;
}

struct json_object *html_sheets_describe(const struct report_options *options,
					 const struct recording *recording)
{
	struct report_options limited = *options;

	limited.rows = MIN(options->rows ?: ROWS_MAX, ROWS_MAX);

	g_autoptr(GArray) sheets = sheets_new(&limited, recording);
	struct json_object *all = json_object_new_array();

	for (guint index = 0; index < sheets->len; index++)
		json_object_array_add(
			all,
			describe_sheet(recording, &g_array_index(sheets, struct sheet, index)));
	return all;
}

struct json_object *html_sheets_describe_memory(const struct recording *recording)
{
	g_autoptr(Table) table = table_new((const char *[]){ "time", "live", "resident", NULL });
	const GArray *points = recording->trace.tables[TABLE_MEMORY];

	for (guint index = 0; index < points->len; index++) {
		const struct memory_row *point = &g_array_index(points, struct memory_row, index);

		table_add_duration(table, point->time_ns);
		table_add_bytes(table, point->live_bytes);
		table_add_bytes(table, point->rss_bytes);
	}
	return describe_rows(table, table_row_count(table));
}
