/* Rows and columns, as text, CSV and JSON write them. */
#pragma once

#include "format/formats.h"

enum cell_type {
	CELL_NULL,
	CELL_TEXT,
	CELL_INTEGER,
	CELL_REAL,
	CELL_BYTES, /* an integer; only in tables for people */
	CELL_DURATION, /* an integer, in nanoseconds; only in tables for people */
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
	size_t rows_left_out; /* by the limit on rows */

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
void table_add_duration(struct table *table, int64_t length_ns); /* NULL if negative */

/* "12.3 ms". The caller frees it. */
char *table_spell_duration(int64_t length_ns);

static inline size_t table_row_count(const struct table *table)
{
	return table->columns->len ? table->cells->len / table->columns->len : 0;
}

static inline const struct cell *table_row(const struct table *table, size_t row)
{
	return &g_array_index(table->cells, struct cell, row * table->columns->len);
}

/* Replaces `text` with a cell's value, which for NULL is nothing. */
void cell_spell(const struct cell *cell, GString *text);

/* The public view that `options` names, or else the main one, just as a recording's file has it. */
struct table *table_of_recording(const struct report_options *options,
				 const struct recording *recording);

struct table *table_of_comparison(const struct report_options *options,
				  const struct comparison *comparison);
