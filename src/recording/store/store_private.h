/* State and helpers shared by the files of store/. */
#pragma once

#include "recording/store/store.h"

struct store {
	sqlite3 *database;
	const struct recording *recording;
	struct store_contents contents;
	struct function_table *functions;
	struct own_lines *own_lines;
	int status; /* the first failure, after which nothing more is tried */
	int system_error;
	bool is_last; /* the staged commit cannot be deferred */
	/* How many of each are written. */
	guint frames, revisions, stacks, threads, samples, sources, intervals, spans, waits;
	guint languages, process_revisions, thread_revisions;
	guint sample_rows; /* see store_sample_row() */
	guint summed_samples, summed_revisions; /* as of the last store_write_totals() */
	/* The next id of each to write. */
	guint mappings, processes, tag_sets, tasks;
	/* Of the timeline, as last written. */
	uint64_t updates, compactions;
	guint source_updates, source_commits, titles;
	/* Of the trace. */
	bool is_file, has_trace;
	GHashTable *causes_written;
	/* The rows that wait to be inserted. */
	const char *table;
	guint columns;
	GArray *queued; /* of struct store_value, row by row */
	sqlite3_stmt *batch; /* inserts a full batch into `table`; may be NULL */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

struct store_value {
	bool is_number;
	union {
		uint64_t number;
		const char *text; /* NULL is SQL's NULL */
	};
};

static inline struct store_value number(uint64_t value)
{
	return (struct store_value){ true, .number = value };
}

static inline struct store_value text(const char *value)
{
	return (struct store_value){ false, .text = value };
}

/*
 * store_insert() queues a row for the private table "_TABLE", and borrows its text until the queue
 * is empty. The other two empty the queue. After a failure, none of them touches the database.
 */
void store_insert(struct store *store, const char *table, const struct store_value *row,
		  guint columns);
void store_flush(struct store *store);
void store_execute(struct store *store, const char *sql);

/* Takes the row's values as arguments. */
#define STORE_INSERT(store, table, ...)                                                            \
	({                                                                                         \
		const struct store_value values[] = { __VA_ARGS__ };                               \
		store_insert(store, table, values, G_N_ELEMENTS(values));                          \
	})

/* Call these before writing threads and samples: they start from `threads` and `samples`. */
void store_write_details(struct store *store);
void store_write_states(struct store *store);

void store_write_timeline(struct store *store);
void store_write_sources(struct store *store);
void store_write_trace(struct store *store);
void store_write_totals(struct store *store);

/*
 * Adjacent samples that differ only in `scheduling` share a row of `_samples`. Returns the row that
 * begins at `*index`, and moves that past it.
 */
struct sample store_sample_row(const struct recording *recording, guint *index);

struct reader {
	sqlite3 *database;
	struct recording *recording;
	int64_t version;
	uint64_t stated_total;
	int64_t unread_bytes; /* the most that the rest of the rows can hold */
	enum trace_table trace_table; /* the one being read */
	struct tag tags[TAGS_MAX]; /* of the set being read */
	size_t tag_count;
	GArray *sample_parts; /* while states are read */
};

/* Returns false if the row is invalid. */
typedef bool row_reader(struct reader *reader, sqlite3_stmt *row);

bool store_read_rows(struct reader *reader, const char *table, const char *columns,
		     row_reader *read_row, GError **error);
/* The same for a table that earlier recordings lack. */
bool store_read_rows_if_any(struct reader *reader, const char *table, const char *columns,
			    row_reader *read_row, GError **error);
/* `table` is given without its underscore. With a NULL `column`, whether the table is there. */
bool store_has_column(const struct reader *reader, const char *table, const char *column);
bool store_read_timeline(struct reader *reader, GError **error);
bool store_read_sources(struct reader *reader, GError **error);
bool store_read_trace(struct reader *reader, GError **error);

/* Call "read" before frames, threads and samples are read, and "link" after them. */
bool store_read_details(struct reader *reader, GError **error);
bool store_link_details(struct reader *reader, GError **error);

/* Call it after store_link_details() and store_read_timeline(), since it splits samples. */
bool store_read_states(struct reader *reader, GError **error);

const char *store_version_1_loss_code(const char *reason);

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
