/*
 * The time of a trace by own function and own line, with the library calls beneath but without
 * other own code.
 *
 * A trace's stacks have functions and no lines, and a line's time includes all that it calls. So a
 * line gets its time less all that its function spent in the own functions that it may have called.
 * That is all of them, except those that other lines name and have the time for. The function keeps
 * what no line gets, with the lines that may have it.
 */
#pragma once

#include "format/summary_tables/place.h"

#define OWN_COST_CANDIDATES 4

struct own_cost {
	const struct frame *function;
	const struct line_row *line; /* NULL for a function, or what is left of it */
	int64_t self_ns;
	const struct frame *callee; /* the library call that has much of that; may be NULL */
	int64_t callee_ns; /* for a line, at least */
	/* Without a `line`: the lines that share the time, if they are so few. The rest are 0. */
	uint32_t candidates[OWN_COST_CANDIDATES];
};

/* A new array of struct own_cost, the greatest first. `sums` has the recording's samples. */
GArray *own_costs_new(const struct recording *recording, const GArray *sums,
		      place_source *source_of);

/* The counted calls of `function`, or with a `caller` only those that it made. */
int64_t own_costs_count_calls(const struct recording *recording, const struct frame *function,
			      const struct frame *caller);
