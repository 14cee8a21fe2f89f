/*
 * Exact events: sums over all traced processes, and single events up to a limit. Every field of a
 * row is a number or one of the recording's strings, so that one routine can store any table.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Allowed only in the fields that are marked "may be unknown". */
#define TRACE_UNKNOWN (-1)

#define TRACE_COLLECTIONS_MAX 500000
#define TRACE_IMPORTS_MAX 500000
#define TRACE_SLICES_MAX 100000
#define TRACE_STEPS_MAX 250000

struct call_row {
	int64_t frame;
	int64_t calls, total_ns, self_ns, max_ns;
	int64_t unfinished; /* of `calls`: they count as if they had ended when the trace did */
	int64_t earlier_self_ns; /* of `self_ns`: in uncounted calls, whose entry was not seen */
};

struct caller_row {
	int64_t frame;
	int64_t caller; /* a frame; may be unknown */
	int64_t calls, self_ns;
};

/* Calls that took at least `low_ns`, and less than twice that. */
struct latency_row {
	int64_t frame;
	int64_t low_ns, calls;
};

struct line_row {
	int64_t frame; /* without a name */
	int64_t hits, total_ns;
	const char *function; /* its name; NULL or empty in older files */
};

struct site_row {
	const char *class;
	int64_t frame; /* may be unknown */
	int64_t created;
	int64_t freed; /* may be unknown */
};

struct collection_row {
	int64_t pid, tid, start_ns, pause_ns;
	int64_t generation, collected; /* may be unknown */
	int64_t stack;
};

/* In the order in which they began, in each thread. */
struct import_row {
	const char *module;
	int64_t pid, tid, start_ns, total_ns, self_ns, depth, failed, unfinished;
};

/* One call. */
struct slice_row {
	int64_t pid, tid, start_ns, length_ns;
	int64_t fiber; /* 0 for a thread's first */
	int64_t stack;
	int64_t unfinished;
};

/* An entry or a return. */
struct step_row {
	int64_t pid, tid, time_ns;
	int64_t length_ns; /* unknown for an entry */
	int64_t frame, depth;
	int64_t lost; /* how many steps of its process were lost just before it */
};

/* The allocations of one size class, made under one stack. When sampled, all are estimates. */
struct heap_row {
	int64_t pid;
	const char *thread, *file, *type, *name;
	int64_t bucket;
	int64_t allocated_count, allocated_bytes, live_count, live_bytes, peak_count, peak_bytes;
	int64_t mean_age_ns, oldest_age_ns; /* of the live ones */
	int64_t rises, last_rise_ns; /* the ticks at which `live_bytes` was at a new high */
	int64_t stack;
	const char *script_name; /* of the thread; NULL or empty if it has none */
};

struct memory_row {
	int64_t time_ns, live_bytes, rss_bytes;
};

enum trace_table {
	TABLE_CALLS,
	TABLE_CALLERS,
	TABLE_LATENCIES,
	TABLE_LINES,
	TABLE_SITES,
	TABLE_COLLECTIONS,
	TABLE_IMPORTS,
	TABLE_SLICES,
	TABLE_STEPS,
	TABLE_HEAP,
	TABLE_MEMORY,
	TRACE_TABLES,
};

struct trace_layout {
	const char *name;
	const char *columns;
	/* Per column: t is text, n a number, f a frame, s a stack. Upper case may be unknown. */
	const char *types;
	unsigned int key_columns; /* for a table of sums: how many leading columns form the key */
	/* Columns after `columns` that older files lack, and that then read as 0. May be NULL. */
	const char *later_columns;
};

extern const struct trace_layout trace_layouts[TRACE_TABLES];

union trace_cell {
	int64_t number;
	const char *text;
};

struct trace {
	GArray *tables[TRACE_TABLES];
	/* For a table of events: the rows before this index are unchanged since the last store. */
	guint unchanged[TRACE_TABLES];
	GByteArray *is_stored; /* per row of TABLE_HEAP; rows past its end are dirty */
	uint64_t steps_shown_only; /* beyond the limit; not stored */

	/* Private. */
	GHashTable *indexes[TRACE_TABLES];
};

#define TRACE_ROW(trace, table, type, index)                                                       \
	(&g_array_index((trace)->tables[table], struct type, index))

void trace_init(struct trace *trace);
void trace_clear(struct trace *trace);

/* The index of the row of sums that has the same key as `row`, which is added if there is none. */
guint trace_find_row(struct trace *trace, enum trace_table table, const void *row);

/* Marks a table of events dirty from this row on, after a change or a removal. */
void trace_mark_dirty_from(struct trace *trace, enum trace_table table, guint index);

/* Marks one row of TABLE_HEAP dirty. */
void trace_revise(struct trace *trace, guint index);

/* Drops slices shorter than `min_ns`, raising it while too many remain. Returns its final value. */
uint64_t trace_drop_short_slices(struct trace *trace, uint64_t min_ns);

static inline union trace_cell *trace_cells(const struct trace *trace, enum trace_table table,
					    guint index)
{
	GArray *rows = trace->tables[table];

	return (void *)(rows->data + (size_t)index * g_array_get_element_size(rows));
}
