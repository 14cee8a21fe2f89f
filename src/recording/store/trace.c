/* Writes and reads the tables of a trace. */

#include "recording/store/store_private.h"
#include "recording/text/label.h"

/* An id, and the cells of the widest row. */
#define COLUMNS_MAX (1 + sizeof(struct heap_row) / sizeof(union trace_cell))

static void write_row(struct store *store, enum trace_table table, guint index)
{
	const union trace_cell *cell = trace_cells(&store->recording->trace, table, index);
	struct store_value row[COLUMNS_MAX] = { number(index) };
	guint columns = 1;

	for (const char *type = trace_layouts[table].types; *type; type++, cell++, columns++) {
		if (*type == 't')
			row[columns] = text(cell->text);
		else
			row[columns] =
				cell->number == TRACE_UNKNOWN ? text(NULL) : number(cell->number);
	}
	store_insert(store, trace_layouts[table].name, row, columns);
}

/* Many collections have the same cause, so its text is stored once. */
static void write_causes(struct store *store, guint first)
{
	const struct trace *trace = &store->recording->trace;
	g_autoptr(GPtrArray) queued_causes = g_ptr_array_new_with_free_func(g_free);

	for (guint index = first; index < trace->tables[TABLE_COLLECTIONS]->len; index++) {
		uint32_t stack = TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index)->stack;

		if (!g_hash_table_add(store->causes_written, GUINT_TO_POINTER(stack)))
			continue;

		char *cause = label_script_stack(store->recording, stack);

		g_ptr_array_add(queued_causes, cause);
		STORE_INSERT(store, "causes", number(stack), text(cause));
		if (!store->queued->len)
			g_ptr_array_set_size(queued_causes, 0);
	}
	store_flush(store);
}

/* Heap rows can be very many, and few change, so only the dirty ones are written. */
static void write_heap(struct store *store, struct trace *trace)
{
	GByteArray *is_stored = trace->is_stored;
	guint count = trace->tables[TABLE_HEAP]->len;

	for (guint index = 0; index < count; index++)
		if (!store->has_trace || index >= is_stored->len || !is_stored->data[index])
			write_row(store, TABLE_HEAP, index);
	if (store->is_file && count)
		memset(g_byte_array_set_size(is_stored, count)->data, true, count);
}

void store_write_trace(struct store *store)
{
	/* Cast away const for the dirty marks, which only the one file-backed store updates. */
	struct trace *trace = (struct trace *)&store->recording->trace;

	for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
		const struct trace_layout *layout = &trace_layouts[table];
		guint count = trace->tables[table]->len;
		guint first =
			store->has_trace && !layout->key_columns ? trace->unchanged[table] : 0;
		g_autofree char *removal =
			g_strdup_printf("DELETE FROM _%s WHERE id >= %u", layout->name, first);

		if (table == TABLE_HEAP) {
			write_heap(store, trace);
			continue;
		}
		store_execute(store, removal);
		if (table == TABLE_COLLECTIONS)
			write_causes(store, first);
		/* Steps beyond the limit are only waiting to be printed. */
		if (table == TABLE_STEPS)
			count = MIN(count, TRACE_STEPS_MAX);
		for (guint index = first; index < count; index++)
			write_row(store, table, index);
		if (store->is_file)
			trace->unchanged[table] = count;
	}
	store->has_trace = true;
}

static bool read_cells(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;
	GArray *rows = recording->trace.tables[reader->trace_table];
	const char *types = trace_layouts[reader->trace_table].types;
	union trace_cell *cells = trace_cells(&recording->trace, reader->trace_table,
					      g_array_set_size(rows, rows->len + 1)->len - 1);
	bool sane = true;

	for (int column = 0; column < sqlite3_column_count(row); column++) {
		char type = g_ascii_tolower(types[column]);
		uint64_t limit = type == 'f'   ? recording->frames->len
				 : type == 's' ? recording->stacks->len
					       : RECORDING_COUNT_MAX + 1;

		if (type == 't') {
			cells[column].text =
				recording_string(recording, text_at(row, column) ?: "");
		} else if (type != types[column] &&
			   sqlite3_column_type(row, column) == SQLITE_NULL) {
			cells[column].number = TRACE_UNKNOWN;
		} else {
			cells[column].number = (int64_t)number_at(row, column);
			sane &= number_at(row, column) < limit;
		}
	}
	return sane;
}

static bool has_later_columns(const struct reader *reader, const struct trace_layout *layout)
{
	g_autofree char *sql =
		g_strdup_printf("SELECT %s FROM _%s", layout->later_columns, layout->name);
	g_autoptr(sqlite3_stmt) statement = NULL;

	return sqlite3_prepare_v2(reader->database, sql, -1, &statement, NULL) == SQLITE_OK;
}

static bool read_table(struct reader *reader, GError **error)
{
	const struct trace_layout *layout = &trace_layouts[reader->trace_table];
	g_autofree char *columns =
		layout->later_columns && has_later_columns(reader, layout)
			? g_strconcat(layout->columns, ", ", layout->later_columns, NULL)
			: g_strdup(layout->columns);

	return store_read_rows(reader, layout->name, columns, read_cells, error);
}

bool store_read_trace(struct reader *reader, GError **error)
{
	/* Other recordings need not have the tables. */
	if (!recording_has_trace(reader->recording))
		return true;
	bool is_heap = recording_is(reader->recording, RECORDING_ALLOC);

	for (reader->trace_table = is_heap ? TABLE_HEAP : 0;
	     reader->trace_table < (is_heap ? TRACE_TABLES : TABLE_HEAP); reader->trace_table++)
		if (!read_table(reader, error))
			return false;
	return true;
}
