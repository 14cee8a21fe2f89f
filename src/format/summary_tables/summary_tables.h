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

/* A new array of struct summary_table. `options->rows` limits the rows of each. */
GArray *summary_tables_new(const struct report_options *options, const struct recording *recording);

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

/* The indexes of an allocation recording's tables in the result of summary_tables_new(). */
enum heap_grouping {
	BY_OPERATION,
	BY_STACK,
	BY_GROWTH
};

/* Adds a cell with a frame's label. `frame` may be TRACE_UNKNOWN. */
void summary_add_frame(struct table *table, const struct recording *recording, int64_t frame);
