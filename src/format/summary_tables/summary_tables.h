/* The human-readable tables of `trace` and `alloc`, which both text and the HTML page show. */
#pragma once

#include "format/output/table.h"

/* The deepest indent, in levels. */
#define SUMMARY_INDENT_MAX 64

enum summary_detail {
	DETAIL_NONE,
	DETAIL_FUNCTION, /* a row's key is a frame, with latencies and callers */
	DETAIL_SIZES, /* the key is a row of TABLE_HEAP, whose operation has a histogram */
	DETAIL_STACK, /* the key is a stack id */
	DETAIL_STACK_ON_PAGE, /* the same, but there are too many stacks to print as text */
};

struct summary_table {
	const char *id;
	char *title;
	enum summary_detail detail;
	bool is_tree; /* the rows' order and indents show a hierarchy */
	bool is_brief; /* text shows only the innermost frames of its stacks */
	struct table *table;
	GArray *keys; /* of uint32_t, one for each row */
};

/*
 * A new array of struct summary_table, for the page or for text. `options->rows` limits the rows of
 * each. Scripts read the text, so only the page has grouped slow calls and columns of own lines.
 */
GArray *summary_tables_new(const struct report_options *options, const struct recording *recording);
GArray *summary_tables_new_for_text(const struct report_options *options,
				    const struct recording *recording);

bool summary_has_own_code(const struct recording *recording);

/* A copy of `rows`, stably sorted by the int64_t at `offset`, largest first. */
GArray *summary_sorted(const GArray *rows, size_t offset);

static inline int64_t summary_sum(int64_t one, int64_t other)
{
	return one == TRACE_UNKNOWN || other == TRACE_UNKNOWN
		       ? TRACE_UNKNOWN
		       : MIN(one + other, (int64_t)RECORDING_COUNT_MAX);
}

/* A new array of struct site_row with one row for each class. */
GArray *summary_sum_by_class(const GArray *sites);

/* A new table of the pauses of each generation, and then of all. */
struct table *summary_generations_new(const struct recording *recording);

/* Makes tables, which the caller frees, of a function's latencies and of its callers. */
struct function_details;

struct function_details *function_details_new(const struct recording *recording);
void function_details_free(struct function_details *details);

/* A histogram with the columns from, to and calls. Empty buckets within its range are included. */
struct table *function_details_latencies(const struct function_details *details, uint32_t frame);
struct table *function_details_callers(const struct function_details *details, uint32_t frame);

/* The same for an operation's block sizes, with the columns from, to, blocks and bytes. */
GHashTable *heap_sizes_new(const struct recording *recording);
struct table *heap_sizes_table(const struct recording *recording, GHashTable *sizes, uint32_t row);

struct heap_operation {
	const char *file, *type, *name;
};

/* A row's operation, which moves to its caller if --frames own or --hide leaves its function out.
 */
struct heap_operation heap_operation_of(const struct recording *recording, const struct view *view,
					const struct heap_row *row);

/* The indexes of an allocation recording's tables in the result of summary_tables_new(). */
enum heap_grouping {
	BY_OPERATION,
	BY_STACK,
	BY_GROWTH
};

/* Adds a cell with a frame's label. `frame` may be TRACE_UNKNOWN. */
void summary_add_frame(struct table *table, const struct recording *recording, int64_t frame);
