/* A trace, or allocations, as tables for people, which text and the page both show. */
#pragma once

#include "format/output/table.h"

/* In levels. */
#define SHEETS_INDENT_MAX 64

enum sheet_detail {
	DETAIL_NONE,
	DETAIL_FUNCTION, /* a row's key is a frame, with latencies and callers */
	DETAIL_SIZES, /* it is a row of TABLE_HEAP, whose operation has a histogram */
	DETAIL_STACK, /* it is a stack */
	DETAIL_STACK_ON_PAGE, /* the same, but too many for text */
};

struct sheet {
	const char *id;
	char *title;
	enum sheet_detail detail;
	bool is_tree; /* its order and its indents matter */
	bool is_brief; /* text shows only the innermost frames of its stacks */
	struct table *table;
	GArray *keys; /* of uint32_t, one for each row */
};

/* A new array of struct sheet. `options->rows` limits each. */
GArray *sheets_new(const struct report_options *options, const struct recording *recording);

/* A function's latencies and its callers, as a table each. */
struct function_details;

struct function_details *function_details_new(const struct recording *recording);
void function_details_free(struct function_details *details);

/* From, to, and calls, with no gaps. */
struct table *function_details_latencies(const struct function_details *details, uint32_t frame);
struct table *function_details_callers(const struct function_details *details, uint32_t frame);

/* An operation's histogram: from, to, blocks and bytes, with no gaps. */
struct heap_sizes;

struct heap_sizes *heap_sizes_new(const struct recording *recording);
void heap_sizes_free(struct heap_sizes *sizes);
struct table *heap_sizes_table(const struct heap_sizes *sizes, uint32_t row);

/* The sheets of allocations, in order. */
enum heap_sheet {
	SHEET_OPERATIONS,
	SHEET_STACKS,
	SHEET_GROWING
};

/* Adds a cell with a frame's spelling. `frame` may be TRACE_UNKNOWN. */
void sheets_add_frame(struct table *table, const struct recording *recording, int64_t frame);
