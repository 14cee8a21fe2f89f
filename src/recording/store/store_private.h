/* State and helpers shared by the files of store/. */
#pragma once

#include "recording/store/store.h"

struct store {
	sqlite3 *database;
	const struct recording *recording;
	struct store_contents contents;
	struct function_table *functions;
	int status; /* the first failure, after which nothing more is tried */
	int system_error;
	bool is_last; /* the staged commit cannot be deferred */
	/* How many of each are written. */
	guint frames, revisions, stacks, threads, samples, sources, intervals, spans, waits;
	guint languages, process_revisions;
	/* The next id of each to write. */
	guint mappings, processes, tag_sets, tasks;
	/* Of the timeline, as last written. */
	uint64_t updates, compactions;
	guint source_updates;
	/* Of the trace. */
	bool is_file, has_trace;
	enum trace_table trace_table; /* the one being written */
	GArray *chosen; /* the ids of the stacks or rows being inserted */
	GHashTable *causes_written;
};

typedef void row_binder(const struct store *store, sqlite3_stmt *statement, int column,
			guint index);

/* After a failure, these do nothing. */
void store_execute(struct store *store, const char *sql);

/* Inserts the rows from `*done` up to `end`. */
void store_insert(struct store *store, const char *table, int columns, row_binder *bind,
		  guint *done, guint end);

/* Call it before writing threads and samples: it starts from `threads` and `samples`. */
void store_write_details(struct store *store);
void store_write_timeline(struct store *store);
void store_write_trace(struct store *store);

static inline void bind_text(sqlite3_stmt *statement, int column, const char *text)
{
	sqlite3_bind_text(statement, column, text, -1, SQLITE_STATIC);
}

static inline void bind_number(sqlite3_stmt *statement, int column, uint64_t number)
{
	sqlite3_bind_int64(statement, column, (int64_t)number);
}

struct reader {
	sqlite3 *database;
	struct recording *recording;
	int64_t version;
	uint64_t stated_total;
	int64_t unread_bytes; /* the most that the rest of the rows can hold */
	enum trace_table trace_table; /* the one being read */
	struct tag tags[TAGS_MAX]; /* of the set being read */
	size_t tag_count;
};

/* Returns false if the row is invalid. */
typedef bool row_reader(struct reader *reader, sqlite3_stmt *row);

bool store_read_rows(struct reader *reader, const char *table, const char *columns,
		     row_reader *read_row, GError **error);
bool store_read_timeline(struct reader *reader, GError **error);
bool store_read_trace(struct reader *reader, GError **error);

/* Call "read" before frames, threads and samples are read, and "link" after them. */
bool store_read_details(struct reader *reader, GError **error);
bool store_link_details(struct reader *reader, GError **error);

/* store_read_loss() takes a row that starts with these columns. */
#define LOSS_COLUMNS "reason, remedy, effect, count"
bool store_read_loss(struct reader *reader, sqlite3_stmt *row, const char *code);
bool store_read_version_1_losses(struct reader *reader, GError **error);

/* Sets the error for a damaged recording, and returns false. */
bool store_damaged(GError **error, const char *detail);

static inline const char *text_at(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

/* A negative number becomes huge, and so fails any range check. */
static inline uint64_t number_at(sqlite3_stmt *row, int column)
{
	return sqlite3_column_int64(row, column);
}
