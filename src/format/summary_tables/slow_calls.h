/*
 * Slow calls as people count them. Every function around a slow call is slow too, so a request to
 * a framework leaves dozens of slices. Each slice's time, less that of the slices in it, is charged
 * to the innermost call of own code around it. That call is an entry if no slow call of own code is
 * inside it, or if what it is charged is slow by itself. Outside own code, the same rule applies to
 * every slice.
 */
#pragma once

#include "format/summary_tables/place.h"

struct slow_call {
	const struct slice_row *slice;
	int64_t charged_ns;
};

/* The entries of one function. */
struct slow_function {
	struct place place; /* with a callee only if the function's own call was not timed */
	GArray *calls; /* of struct slow_call, the longest first; never empty */
	int64_t charged_ns, length_ns; /* their sums */
	int64_t unfinished;

	/* Where the greatest part of `charged_ns` went. Its frame is NULL if that is not known. */
	struct place cause;
	double cause_percent;
};

/* A new array of struct slow_function: own code first, and then the greatest `charged_ns`. */
GArray *slow_functions_new(const struct recording *recording);

static inline const struct slice_row *slow_function_worst(const struct slow_function *function)
{
	return g_array_index(function->calls, struct slow_call, 0).slice;
}

/* Whether the cause says more than the function's name does. */
static inline bool slow_function_has_cause(const struct slow_function *function)
{
	return function->cause.frame && !function->place.callee &&
	       (function->cause.frame != function->place.frame || function->cause.callee);
}

/* The median. */
static inline int64_t slow_function_typical_ns(const struct slow_function *function)
{
	return g_array_index(function->calls, struct slow_call, function->calls->len / 2)
		.slice->length_ns;
}
