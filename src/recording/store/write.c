#include "recording/store/store_private.h"

#include <errno.h>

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

void store_execute(struct store *store, const char *sql)
{
	if (!store->status)
		check(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare_insert(struct store *store, const char *table, int columns, int rows)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	sqlite3_stmt *statement = NULL;

	g_string_printf(sql, "INSERT OR REPLACE INTO %s VALUES ", table);
	for (int row = 0; row < rows; row++) {
		g_string_append(sql, row ? ",(?" : "(?");
		for (int column = 1; column < columns; column++)
			g_string_append(sql, ",?");
		g_string_append_c(sql, ')');
	}
	if (!store->status)
		check(store, sqlite3_prepare_v2(store->database, sql->str, -1, &statement, NULL));
	return statement;
}

void store_insert(struct store *store, const char *table, int columns, row_binder *bind,
		  guint *done, guint end)
{
	for (guint rows = ROWS_PER_INSERT; *done < end && !store->status; rows = 1) {
		if (end - *done < rows)
			continue;

		sqlite3_stmt *statement = prepare_insert(store, table, columns, (int)rows);

		while (end - *done >= rows && !store->status) {
			for (int row = 0; row < (int)rows; row++)
				bind(store, statement, 1 + row * columns, (*done)++);
			check(store, sqlite3_step(statement));
			sqlite3_reset(statement);
		}
		sqlite3_finalize(statement);
	}
}

static void bind_frame(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	const struct frame *frame = recording_frame(store->recording, id);

	bind_number(statement, column++, id);
	bind_text(statement, column++, frame_kind_name(frame));
	bind_number(statement, column++, frame->flags);
	bind_text(statement, column++, frame->name);
	bind_text(statement, column++, frame->file);
	bind_text(statement, column++, frame->path);
	bind_text(statement, column++, frame->module);
	bind_number(statement, column++, frame->address);
	bind_number(statement, column++, frame->offset);
	bind_number(statement, column++, frame->line);
	bind_number(statement, column++, frame->inlined_in);
	bind_number(statement, column, intern_id(frame->mapping));
}

static void bind_revision(const struct store *store, sqlite3_stmt *statement, int column,
			  guint index)
{
	bind_frame(store, statement, column,
		   g_array_index(store->recording->revised, uint32_t, index));
}

static void bind_stack(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	bind_number(statement, column++, id);
	bind_number(statement, column++, recording_stack(store->recording, id)->caller);
	bind_number(statement, column, recording_stack(store->recording, id)->frame);
}

static void bind_thread(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	const struct thread *thread = recording_thread(store->recording, id);

	bind_number(statement, column++, id);
	bind_text(statement, column++, thread->name);
	bind_number(statement, column++, thread->pid);
	bind_number(statement, column, thread->tid);
}

static void bind_sample(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct sample *sample = recording_sample(store->recording, index);
	uint64_t slice_ns = store->recording->metadata.slice_ns;

	bind_number(statement, column++, slice_ns ? sample->time_ns / slice_ns : 0);
	bind_number(statement, column++, sample->thread);
	bind_number(statement, column++, sample->stack);
	bind_number(statement, column, sample->count);
}

static void bind_source(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct source *source =
		&g_array_index(store->recording->sources, struct source, index);

	bind_text(statement, column++, source->path);
	bind_number(statement, column++, source->changed);
	bind_text(statement, column, source->text);
}

static void bind_loss(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct loss *loss = &g_array_index(store->recording->losses, struct loss, index);

	bind_text(statement, column++, loss->reason);
	bind_text(statement, column++, loss->remedy);
	bind_number(statement, column++, loss->effect);
	bind_number(statement, column++, loss->count);
	bind_text(statement, column, loss->code);
}

static void bind_weights(const struct store *store, sqlite3_stmt *statement, int column,
			 guint index)
{
	const struct weight_range *range =
		&g_array_index(store->recording->weights, struct weight_range, index);

	bind_number(statement, column++, range->low);
	bind_number(statement, column++, range->count);
	bind_number(statement, column, range->sum);
}

static void bind_runtime(const struct store *store, sqlite3_stmt *statement, int column,
			 guint index)
{
	bind_text(statement, column, store->recording->runtimes->pdata[index]);
}

static void bind_note(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	bind_text(statement, column, store->recording->notes->pdata[index]);
}

static void write_functions(struct store *store)
{
	sqlite3_stmt *statement = prepare_insert(store, "_functions", 6, 1);

	function_table_update(store->functions);
	for (guint id = 0; id < store->functions->rows->len && !store->status; id++) {
		const struct function_row *row = store->functions->rows->pdata[id];

		if (row->update != store->functions->updates)
			continue;
		bind_number(statement, 1, id);
		bind_text(statement, 2, row->kind);
		bind_text(statement, 3, row->name);
		bind_text(statement, 4, row->file);
		bind_number(statement, 5, row->self);
		bind_number(statement, 6, row->total);
		check(store, sqlite3_step(statement));
		sqlite3_reset(statement);
	}
	sqlite3_finalize(statement);
}

static void write_waiters(struct store *store)
{
	const struct recording *recording = store->recording;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	sqlite3_stmt *statement = prepare_insert(store, "_waiters", 2, 1);

	for (guint index = store->samples; index < recording->samples->len && !store->status;
	     index++) {
		uint32_t stack = recording_sample(recording, index)->stack;
		uint32_t own = g_hash_table_add(seen, GUINT_TO_POINTER(stack))
				       ? view_own_stack(recording, stack)
				       : stack;

		if (own == stack)
			continue;
		bind_number(statement, 1, stack);
		bind_number(statement, 2, own);
		check(store, sqlite3_step(statement));
		sqlite3_reset(statement);
	}
	sqlite3_finalize(statement);
}

static void write_metadata_value(struct store *store, sqlite3_stmt *statement,
				 const struct metadata_value *value)
{
	if (store->status)
		return;
	bind_text(statement, 1, value->key);
	if (value->is_text)
		bind_text(statement, 2, value->text);
	else
		bind_number(statement, 2, value->number);
	check(store, sqlite3_step(statement));
	sqlite3_reset(statement);
}

static void write_metadata(struct store *store)
{
	sqlite3_stmt *statement = prepare_insert(store, "_about", 2, 1);
	struct metadata metadata = store->recording->metadata;
	struct metadata_value value;

	metadata.view = store->contents.view;
	for (size_t index = 0; metadata_get(&metadata, index, &value); index++)
		write_metadata_value(store, statement, &value);
	write_metadata_value(
		store, statement,
		&(struct metadata_value){ "reported", .number = store->recording->reported });
	sqlite3_finalize(statement);
}

static void write_changes(struct store *store)
{
	const struct recording *recording = store->recording;

	if (sqlite3_get_autocommit(store->database))
		store_execute(store, "BEGIN");
	store_execute(store, "DELETE FROM _about; DELETE FROM _losses; DELETE FROM _runtimes; "
			     "DELETE FROM _weights; DELETE FROM _notes");
	store_insert(store, "_weights", 3, bind_weights, &(guint){ 0 }, recording->weights->len);
	write_metadata(store);
	store_insert(store, "_losses", 5, bind_loss, &(guint){ 0 }, recording->losses->len);
	store_insert(store, "_runtimes", 1, bind_runtime, &(guint){ 0 }, recording->runtimes->len);
	store_insert(store, "_notes", 1, bind_note, &(guint){ 0 }, recording->notes->len);
	write_functions(store);
	store_write_timeline(store);
	if (store->contents.no_samples)
		return;
	store_write_details(store);
	store_insert(store, "_threads", 4, bind_thread, &store->threads, recording->threads->len);
	store_insert(store, "_frames", 12, bind_frame, &store->frames, recording->frames->len);
	store_insert(store, "_frames", 12, bind_revision, &store->revisions,
		     recording->revised->len);
	store_insert(store, "_stacks", 3, bind_stack, &store->stacks, recording->stacks->len);
	write_waiters(store);
	store_insert(store, "_samples", 4, bind_sample, &store->samples, recording->samples->len);
	if (recording_has_trace(recording))
		store_write_trace(store);
	if (store->source_updates != recording->source_updates) {
		store_execute(store, "DELETE FROM _sources");
		store->sources = 0;
		store->source_updates = recording->source_updates;
	}
	if (!store->contents.no_source)
		store_insert(store, "_sources", 3, bind_source, &store->sources,
			     recording->sources->len);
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
				 .stacks = STACK_EMPTY + 1,
				 .mappings = 1,
				 .processes = 1,
				 .tag_sets = 1,
				 .tasks = 1,
				 .is_file = path,
				 .chosen = g_array_new(false, false, sizeof(uint32_t)),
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
	g_array_unref(store->chosen);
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
