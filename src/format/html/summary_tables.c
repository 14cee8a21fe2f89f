#include "format/html/summary_tables.h"

#include "format/html/numbers.h"
#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"

#define ROWS_MAX 10000
/* Fewer rows for tables in which every row embeds a whole stack. */
#define STACKS_MAX 1000

static struct json_object *cell_to_json(const struct cell *cell)
{
	if (cell->type == CELL_TEXT)
		return json_object_new_string(cell->text);
	if (cell->type == CELL_REAL)
		return json_object_new_double(cell->real);
	return cell->type == CELL_NULL ? NULL : json_object_new_int64(cell->integer);
}

static struct json_object *rows_to_json(const struct table *table, size_t count)
{
	struct json_object *rows = json_object_new_array_ext((int)count + 1);

	for (size_t index = 0; index < count; index++) {
		struct json_object *row = json_object_new_array_ext((int)table->columns->len);

		for (guint column = 0; column < table->columns->len; column++)
			json_object_array_add(row, cell_to_json(&table_row(table, index)[column]));
		json_object_array_add(rows, row);
	}
	return rows;
}

static struct json_object *columns_to_json(const struct table *table)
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
		json_add_text(entry, "name", table->columns->pdata[column]);
		json_add_text(entry, "kind", kinds[type]);
		json_object_array_add(columns, entry);
	}
	return columns;
}

/* Frees the table. */
static void add_table(struct json_object *object, const char *key, struct table *table)
{
	json_object_object_add(object, key, rows_to_json(table, table_row_count(table)));
	table_free(table);
}

struct writer {
	const struct recording *recording;
	struct tree *tree;
	GArray *nodes;
	GHashTable *node_indexes; /* stack id -> its index in `nodes` */
};

static guint add_stack(struct writer *writer, uint32_t stack)
{
	guint index = key_number(writer->node_indexes, GUINT_TO_POINTER(stack));

	if (index == writer->nodes->len) {
		uint32_t node = tree_add_stack(writer->tree, "", stack);

		g_array_append_val(writer->nodes, node);
	}
	return index;
}

static struct json_object *summary_to_json(struct writer *writer,
					   const struct summary_table *summary)
{
	const struct recording *recording = writer->recording;
	struct json_object *entry = json_object_new_object(), *details = json_object_new_array();
	struct function_details *functions =
		summary->detail == DETAIL_FUNCTION ? function_details_new(recording) : NULL;
	g_autoptr(GHashTable) sizes =
		summary->detail == DETAIL_SIZES ? heap_sizes_new(recording) : NULL;
	size_t count =
		MIN(summary->keys->len, summary->detail >= DETAIL_STACK ? STACKS_MAX : ROWS_MAX);

	for (size_t index = 0; summary->detail != DETAIL_NONE && index < count; index++) {
		uint32_t key = g_array_index(summary->keys, uint32_t, index);
		struct json_object *detail = json_object_new_object();

		if (functions) {
			add_table(detail, "latencies", function_details_latencies(functions, key));
			add_table(detail, "callers", function_details_callers(functions, key));
		} else if (sizes) {
			add_table(detail, "sizes", heap_sizes_table(recording, sizes, key));
		} else {
			json_add_count(detail, "node", add_stack(writer, key));
		}
		json_object_array_add(details, detail);
	}
	g_clear_pointer(&functions, function_details_free);
	json_add_text(entry, "id", summary->id);
	json_add_text(entry, "title", summary->title);
	json_object_object_add(entry, "isTree", json_object_new_boolean(summary->is_tree));
	json_object_object_add(entry, "columns", columns_to_json(summary->table));
	json_object_object_add(entry, "rows", rows_to_json(summary->table, count));
	json_object_object_add(entry, "details", details);
	json_add_count(entry, "leftOut",
		       summary->table->rows_left_out + summary->keys->len - count);
	return entry;
}

static GArray *tables_in_view(const struct report_options *options,
			      const struct recording *recording, enum view_frames frames)
{
	struct report_options limited = *options;

	limited.rows = MIN(options->rows ?: ROWS_MAX, ROWS_MAX);
	limited.view.frames = frames;
	return summary_tables_new(&limited, recording);
}

/* Adds the table of the same id in `own_tables` to `entry`, if it differs. */
static void add_own_table(struct writer *writer, struct json_object *entry, const char *id,
			  const GArray *own_tables)
{
	for (guint index = 0; index < own_tables->len; index++) {
		const struct summary_table *summary =
			&g_array_index(own_tables, struct summary_table, index);

		if (!g_str_equal(summary->id, id))
			continue;

		struct json_object *own = summary_to_json(writer, summary);

		if (json_object_equal(own, entry))
			json_object_put(own);
		else
			json_object_object_add(entry, "own", own);
	}
}

struct json_object *html_summary_tables_json(const struct report_options *options,
					     const struct recording *recording, struct tree *tree,
					     GArray *nodes)
{
	enum view_frames frames = options->view.frames;
	g_autoptr(GArray) tables =
		tables_in_view(options, recording, frames == VIEW_OWN ? VIEW_MIXED : frames);
	g_autoptr(GArray) own_tables = tables_in_view(options, recording, VIEW_OWN);
	g_autoptr(GHashTable) node_indexes = g_hash_table_new(NULL, NULL);
	struct writer writer = { recording, tree, nodes, node_indexes };
	struct json_object *data = json_object_new_object(), *all = json_object_new_array();

	for (guint index = 0; index < tables->len; index++) {
		const struct summary_table *summary =
			&g_array_index(tables, struct summary_table, index);
		struct json_object *entry = summary_to_json(&writer, summary);

		add_own_table(&writer, entry, summary->id, own_tables);
		json_object_array_add(all, entry);
	}
	json_object_object_add(data, "tables", all);
	json_add_count(data, "nodeCount", nodes->len);
	return data;
}

void html_summary_nodes_write(const GArray *nodes, const uint32_t *numbers, FILE *file)
{
	struct html_numbers list = html_numbers_begin("summary-nodes", file);

	for (guint index = 0; index < nodes->len; index++)
		html_numbers_add(&list, numbers[g_array_index(nodes, uint32_t, index)]);
	html_numbers_end(&list);
}

struct json_object *html_memory_json(const struct recording *recording)
{
	g_autoptr(Table) table = table_new((const char *[]){ "time", "live", "resident", NULL });
	const GArray *points = recording->trace.tables[TABLE_MEMORY];

	for (guint index = 0; index < points->len; index++) {
		const struct memory_row *point = &g_array_index(points, struct memory_row, index);

		table_add_duration(table, point->time_ns);
		table_add_bytes(table, point->live_bytes);
		table_add_bytes(table, point->rss_bytes);
	}
	return rows_to_json(table, table_row_count(table));
}
