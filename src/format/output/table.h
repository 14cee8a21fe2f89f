/* An in-memory table of typed cells, which the text, CSV and JSON writers render. */
#pragma once

#include "format/formats.h"

enum cell_type {
	CELL_NULL,
	CELL_TEXT,
	CELL_INTEGER,
	CELL_REAL,
	CELL_BYTES, /* an integer; only in human-readable tables */
	CELL_DURATION, /* an integer, in nanoseconds; only in human-readable tables */
};

struct cell {
	enum cell_type type;
	union {
		const char *text;
		int64_t integer;
		double real;
	};
};

struct table {
	GPtrArray *columns; /* their names */
	GArray *cells; /* row by row */
	size_t rows_left_out; /* the number of rows beyond the row limit */

	/* Private. */
	GStringChunk *strings;
};

/* `columns` ends with NULL, and may itself be NULL. */
struct table *table_new(const char *const *columns);
void table_free(struct table *table);

typedef struct table Table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each adds the next cell. Text is copied, and may be NULL. */
void table_add_text(struct table *table, const char *text);
void table_add_integer(struct table *table, int64_t integer);
void table_add_real(struct table *table, double real);
void table_add_bytes(struct table *table, int64_t bytes);
void table_add_duration(struct table *table, int64_t length_ns); /* CELL_NULL if negative */

/* "12.3 ms". The caller frees it. */
char *table_format_duration(int64_t length_ns);

static inline size_t table_row_count(const struct table *table)
{
	return table->columns->len ? table->cells->len / table->columns->len : 0;
}

static inline const struct cell *table_row(const struct table *table, size_t row)
{
	return &g_array_index(table->cells, struct cell, row * table->columns->len);
}

/* Replaces `text` with the cell's formatted value, which is empty for CELL_NULL. */
void cell_format(const struct cell *cell, GString *text);

/* A new table of the SQL view `options->table`, or of the recording's main view if that is NULL. */
struct table *table_of_recording(const struct report_options *options,
				 const struct recording *recording);

struct table *table_of_comparison(const struct report_options *options,
				  const struct comparison *comparison);
