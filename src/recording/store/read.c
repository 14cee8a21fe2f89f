/* Reads a .transect file. It is untrusted, so every id, count and length in it is checked. */
#include "recording/store/store_private.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/store/file.h"
#include "recording/store/schema.h"
#include "recording/text/metadata.h"

#define BUSY_MS 5000
#define INLINE_DEPTH_MAX 1024
/* Losses, runtimes and notes together. Adding one is linear in their number. */
#define MESSAGES_MAX 4096
#define ROW_MIN_BYTES 4
#define COPY_AGAIN "It may have been cut short or changed in copying. Copy it again, as binary."

static bool read_metadata(struct reader *reader, sqlite3_stmt *row)
{
	struct metadata_value value = { text_at(row, 0),
					sqlite3_column_type(row, 1) != SQLITE_INTEGER };

	if (value.is_text)
		value.text = text_at(row, 1);
	else
		value.number = number_at(row, 1);
	if (!g_strcmp0(value.key, "reported"))
		reader->stated_total = value.number;
	return value.key && metadata_set(reader->recording, &value);
}

static bool read_runtime(struct reader *reader, sqlite3_stmt *row)
{
	recording_add_runtime(reader->recording, text_at(row, 0) ?: "");
	return true;
}

static bool read_note(struct reader *reader, sqlite3_stmt *row)
{
	recording_add_note_as_is(reader->recording, text_at(row, 0) ?: "");
	return true;
}

static bool read_loss(struct reader *reader, sqlite3_stmt *row)
{
	const char *code = reader->version == 1 ? store_version_1_loss_code(text_at(row, 0) ?: "")
						: text_at(row, 4);
	struct loss loss = { .code = code,
			     .reason = text_at(row, 0),
			     .remedy = text_at(row, 1),
			     .effect = number_at(row, 2),
			     .count = number_at(row, 3) };

	if (!loss.code || !loss.reason || number_at(row, 2) >= LOSS_EFFECTS ||
	    loss.count > RECORDING_COUNT_MAX)
		return false;
	recording_add_loss(reader->recording, &loss);
	return true;
}

static bool read_thread(struct reader *reader, sqlite3_stmt *row)
{
	if (number_at(row, 0) != reader->recording->threads->len || !text_at(row, 1))
		return false;
	recording_append_thread(reader->recording,
				&(struct thread){ text_at(row, 1), sqlite3_column_int(row, 2),
						  sqlite3_column_int(row, 3) });
	return true;
}

static bool read_frame(struct reader *reader, sqlite3_stmt *row)
{
	struct frame frame = {
		.flags = number_at(row, 2),
		.name = text_at(row, 3),
		.file = text_at(row, 4),
		.path = text_at(row, 5),
		.module = text_at(row, 6),
		.address = number_at(row, 7),
		.offset = number_at(row, 8),
		.line = number_at(row, 9),
		.inlined_in = number_at(row, 10),
	};
	struct recording *recording = reader->recording;
	const char *kind = text_at(row, 1) ?: "";
	const struct language *language =
		recording_find_language(recording, kind) ?: language_by_name(kind);
	uint64_t mapping = number_at(row, 11);

	if (!frame.name || mapping >= intern_table_end(&recording->mappings) ||
	    !frame_set_kind_by_name(&frame, kind, language))
		return false;
	frame.mapping = intern_table_get(&recording->mappings, mapping);
	return recording_add_provisional_frame(recording, &frame) == number_at(row, 0);
}

static bool read_builtin(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;

	if (number_at(row, 0) >= recording->frames->len || !text_at(row, 1))
		return false;

	/* Frames that were read from a file are not interned, so they can be modified. */
	struct frame *frame = recording->frames->pdata[number_at(row, 0)];

	frame->builtin_name = recording_transient_string(recording, text_at(row, 1));
	return true;
}

static bool read_stack(struct reader *reader, sqlite3_stmt *row)
{
	uint64_t id = number_at(row, 0), caller = number_at(row, 1), frame = number_at(row, 2);

	recording_append_stack(reader->recording, caller, frame);
	return id + 1 == reader->recording->stacks->len && caller < id &&
	       frame < reader->recording->frames->len;
}

static bool read_sample(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;
	uint64_t slice = number_at(row, 0), thread = number_at(row, 1), stack = number_at(row, 2);
	struct sample sample = { 0, thread, stack, number_at(row, 3) };

	if (slice > G_MAXINT32 || thread >= recording->threads->len ||
	    stack >= recording->stacks->len || !sample.count ||
	    sample.count > RECORDING_COUNT_MAX - recording->reported ||
	    !g_uint64_checked_mul(&sample.time_ns, slice, recording->metadata.slice_ns) ||
	    sample.time_ns > G_MAXINT64)
		return false;
	recording_append_sample(recording, &sample);
	return true;
}

static bool read_weights(struct reader *reader, sqlite3_stmt *row)
{
	struct weight_range range = { number_at(row, 0), number_at(row, 1), number_at(row, 2) };

	g_array_append_val(reader->recording->weights, range);
	return (range.low | range.count | range.sum) <= G_MAXINT64;
}

bool store_damaged(GError **error, const char *detail)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "the recording is truncated or damaged: %s\n" COPY_AGAIN, detail);
	return false;
}

static bool database_error(sqlite3 *database, GError **error)
{
	int status = sqlite3_extended_errcode(database);
	const char *message = NULL;

	if (status == SQLITE_READONLY_ROLLBACK || status == SQLITE_IOERR_DELETE)
		message = "the recording's last commit was interrupted, and must be undone\n"
			  "Copy it, with the -journal file beside it, to where you may write.";
	else if ((status & 0xff) == SQLITE_BUSY)
		message = "another program keeps the recording locked\nClose that, or try again.";
	else
		return store_damaged(error, sqlite3_errmsg(database));
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_AGAIN, message);
	return false;
}

static bool query_integer(sqlite3 *database, const char *sql, int64_t *answer, GError **error)
{
	g_autoptr(sqlite3_stmt) statement = NULL;

	sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
	if (!statement || sqlite3_step(statement) != SQLITE_ROW)
		return database_error(database, error);
	*answer = sqlite3_column_int64(statement, 0);
	return true;
}

/* A generated column would run an expression from the file for each row. */
static bool has_generated_column(sqlite3 *database, const char *table)
{
	g_autofree char *sql = g_strdup_printf("PRAGMA table_xinfo(_%s)", table);
	const int hidden_column = 6;
	g_autoptr(sqlite3_stmt) statement = NULL;
	bool found = false;

	sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
	while (statement && sqlite3_step(statement) == SQLITE_ROW)
		found |= sqlite3_column_int(statement, hidden_column) != 0;
	return found;
}

/* Shared b-tree pages or a column default can make a small file yield unbounded rows and text. */
static bool is_within_limits(struct reader *reader, sqlite3_stmt *row)
{
	const struct recording *recording = reader->recording;

	reader->unread_bytes -= ROW_MIN_BYTES;
	for (int column = sqlite3_column_count(row); column--;) {
		int type = sqlite3_column_type(row, column);

		if (type == SQLITE_TEXT || type == SQLITE_BLOB)
			reader->unread_bytes -= sqlite3_column_bytes(row, column);
	}
	return reader->unread_bytes >= 0 &&
	       recording->losses->len + recording->runtimes->len + recording->notes->len <=
		       MESSAGES_MAX;
}

bool store_read_rows(struct reader *reader, const char *table, const char *columns,
		     row_reader *read_row, GError **error)
{
	g_autofree char *sql = g_strdup_printf("SELECT %s FROM _%s ORDER BY rowid", columns, table);
	g_autoptr(sqlite3_stmt) statement = NULL;

	if (has_generated_column(reader->database, table))
		return store_damaged(error, "a table has a generated column");

	int status = sqlite3_prepare_v2(reader->database, sql, -1, &statement, NULL);

	while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW &&
	       is_within_limits(reader, statement) && read_row(reader, statement))
		;
	if (status == SQLITE_DONE)
		return true;
	if (status != SQLITE_ROW)
		return database_error(reader->database, error);

	g_autofree char *detail = g_strdup_printf("its table of %s makes no sense", table);

	return store_damaged(error, detail);
}

static bool check_identity(struct reader *reader, GError **error)
{
	sqlite3 *database = reader->database;
	int64_t application, version;

	if (!query_integer(database, "PRAGMA application_id", &application, error) ||
	    !query_integer(database, "PRAGMA user_version", &version, error))
		return false;
	reader->version = version;
	if (application != SCHEMA_APPLICATION_ID)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "this SQLite database is not a recording\n"
			    "Make one with transect profile -o NAME.transect.");
	else if (version > SCHEMA_VERSION)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "the recording has format version %" G_GINT64_FORMAT
			    ", and this transect reads up to %d\nUpgrade transect to open it.",
			    version, SCHEMA_VERSION);
	else
		return version > 0 || store_damaged(error, "it has no format version");
	return false;
}

/* SQLite reads a last page that is cut short as if it ended in zeros. */
static bool check_size(struct reader *reader, size_t size, GError **error)
{
	sqlite3 *database = reader->database;
	const char *path = sqlite3_db_filename(database, "main");
	int64_t pages, page_bytes;
	struct stat status;

	if (!query_integer(database, "PRAGMA page_count", &pages, error) ||
	    !query_integer(database, "PRAGMA page_size", &page_bytes, error))
		return false;
	if (!size && stat(path, &status) == 0)
		size = status.st_size;
	reader->unread_bytes = pages * page_bytes;
	return (int64_t)size >= pages * page_bytes || store_damaged(error, "its end is missing");
}

static bool inlining_is_bounded(const struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		uint32_t outer = recording_frame(recording, id)->inlined_in;

		for (int depth = 0; outer; depth++) {
			if (outer > recording->frames->len || depth == INLINE_DEPTH_MAX)
				return false;
			outer = recording_frame(recording, outer - 1)->inlined_in;
		}
	}
	return true;
}

bool store_has_column(const struct reader *reader, const char *table, const char *column)
{
	g_autofree char *name = g_strconcat("_", table, NULL);

	return sqlite3_table_column_metadata(reader->database, NULL, name, column, NULL, NULL, NULL,
					     NULL, NULL) == SQLITE_OK;
}

bool store_read_rows_if_any(struct reader *reader, const char *table, const char *columns,
			    row_reader *read_row, GError **error)
{
	return !store_has_column(reader, table, NULL) ||
	       store_read_rows(reader, table, columns, read_row, error);
}

#define LOSS_COLUMNS "reason, remedy, effect, count"
#define FRAME_COLUMNS "id, kind, flags, name, file, path, module, address, offset, line, inlined_in"

static bool read_tables(struct reader *reader, GError **error)
{
	bool is_version_1 = reader->version == 1;

	return store_read_rows(reader, "about", "key, value", read_metadata, error) &&
	       store_read_rows(reader, "runtimes", "name", read_runtime, error) &&
	       store_read_rows(reader, "losses",
			       is_version_1 ? LOSS_COLUMNS : LOSS_COLUMNS ", code", read_loss,
			       error) &&
	       (is_version_1 || store_read_details(reader, error)) &&
	       store_read_rows(reader, "threads", "id, name, pid, tid", read_thread, error) &&
	       store_read_rows(reader, "frames",
			       is_version_1 ? FRAME_COLUMNS ", 0" : FRAME_COLUMNS ", mapping",
			       read_frame, error) &&
	       store_read_rows_if_any(reader, "builtins", "frame, name", read_builtin, error) &&
	       store_read_rows(reader, "stacks", "id, caller, frame", read_stack, error) &&
	       store_read_rows(reader, "samples", "slice, thread, stack, count", read_sample,
			       error) &&
	       (is_version_1 || store_link_details(reader, error)) &&
	       store_read_sources(reader, error) &&
	       store_read_rows(reader, "weights", "low, count, sum", read_weights, error) &&
	       store_read_timeline(reader, error) && store_read_trace(reader, error) &&
	       store_read_states(reader, error) &&
	       store_read_rows_if_any(reader, "notes", "note", read_note, error) &&
	       (inlining_is_bounded(reader->recording) ||
		store_damaged(error, "its inlined frames make no sense")) &&
	       (reader->stated_total == reader->recording->reported ||
		store_damaged(error, "its samples do not add up"));
}

/* Closes the database. `size` is 0 for a file. */
static struct recording *read_database(sqlite3 *database, size_t size, GError **error)
{
	struct reader reader = { database, recording_new() };

	/* Nothing that the file defines may run. */
	sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_drop_modules(database, NULL);
	sqlite3_busy_timeout(database, BUSY_MS);
	/* One transaction, since capture may still be going on. */
	sqlite3_exec(database, "PRAGMA cell_size_check = ON; BEGIN", NULL, NULL, NULL);
	if (!check_size(&reader, size, error) || !check_identity(&reader, error) ||
	    !read_tables(&reader, error))
		g_clear_pointer(&reader.recording, recording_free);
	else
		recording_set_view(reader.recording, &reader.recording->metadata.view);
	sqlite3_close(database);
	return reader.recording;
}

struct recording *store_read_file(const char *path, GError **error)
{
	/* Root must not act on a journal that someone else has put beside the file. */
	g_autofree char *plain = geteuid() ? store_plain_path(path) : realpath(path, NULL);
	sqlite3 *database;

	if (!plain || (!geteuid() && !store_file_guard(plain, -1))) {
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
				    plain ? "this SQLite cannot open it safely"
					  : g_strerror(errno));
		return NULL;
	}
	/* Read-write only to roll back a hot journal. SQLite falls back to read-only by itself. */
	if (sqlite3_open_v2(plain, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ==
	    SQLITE_OK)
		return read_database(database, 0, error);
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, sqlite3_errmsg(database));
	sqlite3_close(database);
	return NULL;
}

struct recording *store_read_bytes(const void *bytes, size_t size, GError **error)
{
	sqlite3 *database;

	sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	sqlite3_deserialize(database, "main", (void *)bytes, (int64_t)size, (int64_t)size,
			    SQLITE_DESERIALIZE_READONLY);
	return read_database(database, size, error);
}
