#include "recording/store/store_private.h"

#include <errno.h>

#include "recording/own/lines.h"
#include "recording/store/schema.h"
#include "recording/text/metadata.h"
#include "recording/transform/function_table.h"
#include "recording/view.h"

#define BUSY_LIVE_MS 20
#define BUSY_LAST_MS 3000
/* Each table takes a page even while it is empty, and most are. */
#define PAGE_BYTES "2048"
/* Executing a statement costs more than a small row does, so rows are inserted in batches. */
#define ROWS_PER_INSERT 64

static bool check(struct store *store, int status)
{
	if (!store->status && status != SQLITE_OK && status != SQLITE_DONE) {
		store->status = status;
		store->system_error = sqlite3_system_errno(store->database);
	}
	return !store->status;
}

static sqlite3_stmt *prepare_insert(struct store *store, guint rows)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	sqlite3_stmt *statement = NULL;

	g_string_printf(sql, "INSERT OR REPLACE INTO _%s VALUES ", store->table);
	for (guint row = 0; row < rows; row++) {
		g_string_append(sql, row ? ",(?" : "(?");
		for (guint column = 1; column < store->columns; column++)
			g_string_append(sql, ",?");
		g_string_append_c(sql, ')');
	}
	if (!store->status)
		check(store, sqlite3_prepare_v2(store->database, sql->str, -1, &statement, NULL));
	return statement;
}

/* Runs the statement as often as it takes to empty the queue. */
static void insert_queued(struct store *store, sqlite3_stmt *statement)
{
	const struct store_value *value = (const void *)store->queued->data;
	int count = sqlite3_bind_parameter_count(statement);

	for (guint done = 0; done < store->queued->len && !store->status; done += count) {
		for (int parameter = 1; parameter <= count; parameter++, value++) {
			if (value->is_number)
				sqlite3_bind_int64(statement, parameter, (int64_t)value->number);
			else
				sqlite3_bind_text(statement, parameter, value->text, -1,
						  SQLITE_STATIC);
		}
		check(store, sqlite3_step(statement));
		sqlite3_reset(statement);
	}
	g_array_set_size(store->queued, 0);
}

void store_flush(struct store *store)
{
	g_autoptr(sqlite3_stmt) one_row = store->queued->len ? prepare_insert(store, 1) : NULL;

	insert_queued(store, one_row);
	g_clear_pointer(&store->batch, sqlite3_finalize);
}

void store_insert(struct store *store, const char *table, const struct store_value *row,
		  guint columns)
{
	if (table != store->table)
		store_flush(store);
	store->table = table;
	store->columns = columns;
	g_array_append_vals(store->queued, row, columns);
	if (store->queued->len == ROWS_PER_INSERT * columns) {
		store->batch = store->batch ?: prepare_insert(store, ROWS_PER_INSERT);
		insert_queued(store, store->batch);
	}
}

void store_execute(struct store *store, const char *sql)
{
	store_flush(store);
	if (!store->status)
		check(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

/* Fills the small tables, which each commit replaces. */
static void write_summary(struct store *store)
{
	const struct recording *recording = store->recording;
	const struct weight_range *range = (const void *)recording->weights->data;
	const struct loss *loss = (const void *)recording->losses->data;
	struct metadata metadata = recording->metadata;
	struct metadata_value field;

	for (guint index = 0; index < recording->weights->len; index++, range++)
		STORE_INSERT(store, "weights", number(range->low), number(range->count),
			     number(range->sum));
	metadata.view = store->contents.view;
	for (size_t index = 0; metadata_get(&metadata, index, &field); index++)
		STORE_INSERT(store, "about", text(field.key),
			     field.is_text ? text(field.text) : number(field.number));
	STORE_INSERT(store, "about", text("reported"), number(recording->reported));
	for (guint index = 0; index < recording->losses->len; index++, loss++)
		STORE_INSERT(store, "losses", text(loss->reason), text(loss->remedy),
			     number(loss->effect), number(loss->count), text(loss->code));
	for (guint index = 0; index < recording->runtimes->len; index++)
		STORE_INSERT(store, "runtimes", text(recording->runtimes->pdata[index]));
	for (guint index = 0; index < recording->notes->len; index++)
		STORE_INSERT(store, "notes", text(recording->notes->pdata[index]));
}

static void write_frame(struct store *store, uint32_t id)
{
	const struct frame *frame = recording_frame(store->recording, id);

	STORE_INSERT(store, "frames", number(id), text(frame_kind_name(frame)),
		     number((frame->flags & ~FRAME_WAS_HIDDEN) |
			    (frame->is_hidden ? FRAME_WAS_HIDDEN : 0)),
		     text(frame->name), text(frame->file), text(frame->path), text(frame->module),
		     number(frame->address), number(frame->offset), number(frame->line),
		     number(frame->inlined_in), number(intern_id(frame->mapping)));
	if (frame->builtin_name)
		STORE_INSERT(store, "builtins", number(id), text(frame->builtin_name));
}

static void write_waiters(struct store *store)
{
	const struct recording *recording = store->recording;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (guint index = store->samples; index < recording->samples->len; index++) {
		uint32_t stack = recording_sample(recording, index)->stack;
		uint32_t own = g_hash_table_add(seen, GUINT_TO_POINTER(stack))
				       ? view_own_stack(recording, stack)
				       : stack;

		if (own != stack)
			STORE_INSERT(store, "waiters", number(stack), number(own));
	}
}

/* The new samples, and the threads, frames and stacks that they refer to. */
static void write_samples(struct store *store)
{
	const struct recording *recording = store->recording;
	uint64_t slice_ns = recording->metadata.slice_ns;

	for (; store->threads < recording->threads->len; store->threads++) {
		const struct thread *thread = recording_thread(recording, store->threads);

		STORE_INSERT(store, "threads", number(store->threads), text(thread->name),
			     number(thread->pid), number(thread->tid));
	}
	for (; store->frames < recording->frames->len; store->frames++)
		write_frame(store, store->frames);
	for (; store->revisions < recording->revised->len; store->revisions++)
		write_frame(store, g_array_index(recording->revised, uint32_t, store->revisions));
	for (; store->stacks < recording->stacks->len; store->stacks++) {
		const struct stack *stack = recording_stack(recording, store->stacks);

		STORE_INSERT(store, "stacks", number(store->stacks), number(stack->caller),
			     number(stack->frame));
	}
	if (view_has_wakers(recording))
		write_waiters(store);
	for (; store->samples < recording->samples->len; store->sample_rows++) {
		struct sample row = store_sample_row(recording, &store->samples);

		STORE_INSERT(store, "samples", number(slice_ns ? row.time_ns / slice_ns : 0),
			     number(row.thread), number(row.stack), number(row.count));
	}
}

static void write_changes(struct store *store)
{
	if (sqlite3_get_autocommit(store->database))
		store_execute(store, "BEGIN");
	store_execute(store, "DELETE FROM _about; DELETE FROM _losses; DELETE FROM _runtimes; "
			     "DELETE FROM _weights; DELETE FROM _notes");
	/* That takes the write lock. If it is busy, everything is left for the next commit. */
	if (store->status)
		return;
	write_summary(store);
	store_write_totals(store);
	store_write_timeline(store);
	if (store->contents.no_samples)
		return;
	store_write_details(store);
	store_write_states(store);
	write_samples(store);
	if (recording_has_trace(store->recording))
		store_write_trace(store);
	store_write_sources(store);
}

static bool report_failure(const struct store *store, GError **error)
{
	if (store->status == SQLITE_FULL)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC, g_strerror(ENOSPC));
	else if (store->status && store->status != SQLITE_BUSY && store->system_error)
		g_set_error_literal(error, G_FILE_ERROR,
				    g_file_error_from_errno(store->system_error),
				    g_strerror(store->system_error));
	else if (store->status)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
				    sqlite3_errstr(store->status));
	return !store->status;
}

void store_stage(struct store *store, bool last)
{
	store->is_last = last;
	sqlite3_busy_timeout(store->database, last ? BUSY_LAST_MS : BUSY_LIVE_MS);
	write_changes(store);
	store_flush(store);
}

bool store_commit_staged(struct store *store, GError **error)
{
	store_execute(store, "COMMIT");
	if (store->status == SQLITE_BUSY && !store->is_last &&
	    !sqlite3_get_autocommit(store->database))
		store->status = SQLITE_OK;
	return report_failure(store, error);
}

bool store_commit(struct store *store, bool last, GError **error)
{
	store_stage(store, last);
	return store_commit_staged(store, error);
}

static bool has_tables(struct store *store)
{
	return sqlite3_table_column_metadata(store->database, NULL, "_about", NULL, NULL, NULL,
					     NULL, NULL, NULL) == SQLITE_OK;
}

struct store *store_open(const char *path, const struct recording *recording,
			 const struct store_contents *contents, GError **error)
{
	g_autofree char *name = path ? store_plain_path(path) : g_strdup(":memory:");
	struct store *store = g_new(struct store, 1);

	*store = (struct store){ .recording = recording,
				 .contents = *contents,
				 .functions = function_table_new(recording, contents->view.frames),
				 .own_lines = own_lines_new(recording),
				 .stacks = STACK_EMPTY + 1,
				 .mappings = 1,
				 .processes = 1,
				 .tag_sets = 1,
				 .tasks = 1,
				 .is_file = path,
				 .queued = g_array_new(false, false, sizeof(struct store_value)),
				 .causes_written = g_hash_table_new(NULL, NULL) };
	check(store, sqlite3_open_v2(name, &store->database,
				     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	/*
	 * synchronous = OFF: a commit must survive a crash of transect, not of the machine, and
	 * waiting for the disk would let the ring buffer fill. cache_spill = OFF: only COMMIT then
	 * needs the exclusive lock, so a reader can block nothing else.
	 */
	sqlite3_busy_timeout(store->database, BUSY_LIVE_MS);
	store_execute(store,
		      "PRAGMA page_size = " PAGE_BYTES
		      "; PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; BEGIN IMMEDIATE");
	if (!store->status && !has_tables(store))
		store_execute(store, schema_sql);
	if (!report_failure(store, error))
		g_clear_pointer(&store, store_close);
	return store;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	sqlite3_close(store->database);
	function_table_free(store->functions);
	own_lines_free(store->own_lines);
	g_array_unref(store->queued);
	g_hash_table_unref(store->causes_written);
	g_free(store);
}

sqlite3 *store_in_memory(const struct recording *recording, const struct store_contents *contents)
{
	g_autoptr(GError) error = NULL;
	struct store *store = store_open(NULL, recording, contents, &error);

	/* Only an out-of-memory error is possible, which is fatal in GLib too. */
	if (!store || !store_commit(store, true, &error))
		g_error("cannot build the recording in memory: %s", error->message);

	sqlite3 *database = g_steal_pointer(&store->database);

	store_close(store);
	return database;
}
