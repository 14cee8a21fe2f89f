#include "format/summary_tables/own_costs.h"

#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"

/* A call is named if it has this much of a function or a line. */
#define CALLEE_SHARE_MIN 0.25

struct function {
	const struct frame *frame;
	int64_t total_ns;
	struct place_sums *self;
	GPtrArray *lines; /* of struct line_row */
	guint last_stack;
};

static void clear_function(void *pointer)
{
	struct function *function = pointer;

	place_sums_free(function->self);
	g_ptr_array_unref(function->lines);
}

static struct function *function_for(GArray *functions, GHashTable *numbers,
				     const struct frame *frame)
{
	guint number = key_number(numbers, frame);

	if (number == functions->len)
		g_array_append_vals(
			functions,
			&(struct function){ frame, 0, place_sums_new(), g_ptr_array_new() }, 1);
	return &g_array_index(functions, struct function, number);
}

static GArray *sum_functions(const struct recording *recording, const GArray *sums)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	GArray *functions = g_array_new(false, false, sizeof(struct function));

	g_array_set_clear_func(functions, clear_function);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		struct place place = place_of_stack(recording, sum->stack);

		if (!place_is_own(place))
			continue;
		place_sums_add(function_for(functions, numbers, place.frame)->self, place,
			       (double)sum->count);
		for (uint32_t id = sum->stack; id != STACK_EMPTY;
		     id = recording_stack(recording, id)->caller) {
			const struct frame *frame =
				recording_frame(recording, recording_stack(recording, id)->frame);
			struct function *function =
				frame->is_own ? function_for(functions, numbers, frame) : NULL;

			if (!function || function->last_stack == index + 1)
				continue;
			function->last_stack = index + 1;
			function->total_ns += (int64_t)sum->count;
		}
	}
	return functions;
}

static char *name_key(const char *path, const char *name)
{
	return g_strdup_printf("%p %s", path, name ?: "");
}

/* Several blocks of a file may have one name. A line is in the last that begins before it. */
static void assign_lines(const struct recording *recording, GArray *functions)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      (GDestroyNotify)g_ptr_array_unref);

	for (guint index = 0; index < functions->len; index++) {
		struct function *function = &g_array_index(functions, struct function, index);
		g_autofree char *key = name_key(function->frame->path, function->frame->name);
		GPtrArray *named = g_hash_table_lookup(by_name, key);

		if (!named) {
			named = g_ptr_array_new();
			g_hash_table_insert(by_name, g_steal_pointer(&key), named);
		}
		g_ptr_array_add(named, function);
	}
	for (guint index = 0; index < recording->trace.tables[TABLE_LINES]->len; index++) {
		struct line_row *row = TRACE_ROW(&recording->trace, TABLE_LINES, line_row, index);
		const struct frame *frame = recording_frame(recording, row->frame);
		g_autofree char *key = name_key(frame->path, row->function);
		const GPtrArray *named = g_hash_table_lookup(by_name, key);
		struct function *best = NULL;

		for (guint at = 0; named && at < named->len; at++) {
			struct function *function = named->pdata[at];

			if (function->frame->line <= frame->line &&
			    (!best || function->frame->line > best->frame->line))
				best = function;
		}
		if (best && !frame->is_hidden)
			g_ptr_array_add(best->lines, row);
	}
}

/* `whole` is the function's cost. The call may have been made by its other lines. */
static void add_part(GArray *costs, const struct own_cost *whole, const struct line_row *line,
		     int64_t self_ns)
{
	struct own_cost part = { whole->function, line, self_ns, whole->callee,
				 whole->callee_ns - (whole->self_ns - self_ns) };

	if ((double)part.callee_ns < CALLEE_SHARE_MIN * (double)self_ns)
		part.callee = NULL;
	if (self_ns > 0)
		g_array_append_val(costs, part);
}

static void add_costs(GArray *costs, const struct function *function)
{
	double callee_ns, lines_ns = 0;
	struct place place = place_sums_greatest(function->self, CALLEE_SHARE_MIN, &callee_ns);
	struct own_cost whole = { function->frame, NULL, (int64_t)place_sums_total(function->self),
				  place.callee, (int64_t)callee_ns };
	int64_t in_others_ns = function->total_ns - whole.self_ns, left_ns = whole.self_ns;

	for (guint index = 0; index < function->lines->len; index++)
		lines_ns += (double)MAX(
			((struct line_row *)function->lines->pdata[index])->total_ns - in_others_ns,
			0);

	/* The lines of a recursive function include each other. */
	double scale = lines_ns > (double)whole.self_ns ? (double)whole.self_ns / lines_ns : 1;

	for (guint index = 0; index < function->lines->len; index++) {
		const struct line_row *line = function->lines->pdata[index];
		int64_t self_ns = (int64_t)(scale * (double)MAX(line->total_ns - in_others_ns, 0));

		add_part(costs, &whole, line, self_ns);
		left_ns -= self_ns;
	}
	add_part(costs, &whole, NULL, left_ns);
}

/* A block or a comprehension that has no line but its first is a part of that line. */
static void merge_one_line_functions(const struct recording *recording, const GArray *functions,
				     GArray *costs)
{
	g_autoptr(GHashTable) by_line =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) with_lines = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < functions->len; index++) {
		const struct function *function = &g_array_index(functions, struct function, index);

		if (function->lines->len)
			g_hash_table_add(with_lines, (void *)function->frame);
	}
	for (guint index = 0; index < costs->len; index++) {
		struct own_cost *cost = &g_array_index(costs, struct own_cost, index);

		if (cost->line)
			g_hash_table_insert(
				by_line,
				g_strdup_printf(
					"%p %u", cost->function->path,
					recording_frame(recording, cost->line->frame)->line),
				cost);
	}
	for (guint index = 0; index < costs->len; index++) {
		struct own_cost *cost = &g_array_index(costs, struct own_cost, index);
		g_autofree char *key =
			g_strdup_printf("%p %u", cost->function->path, cost->function->line);
		struct own_cost *line = g_hash_table_lookup(by_line, key);

		if (!line || g_hash_table_contains(with_lines, cost->function))
			continue;
		if (cost->self_ns > line->self_ns) {
			line->callee = cost->callee;
			line->callee_ns = cost->callee_ns;
		}
		line->self_ns += cost->self_ns;
		cost->self_ns = 0;
	}
}

GArray *own_costs_new(const struct recording *recording, const GArray *sums)
{
	g_autoptr(GArray) functions = sum_functions(recording, sums);
	g_autoptr(GArray) costs = g_array_new(false, false, sizeof(struct own_cost));

	/* A filter leaves out samples, and nothing of the lines' sums. */
	if (!recording->metadata.filtered_out)
		assign_lines(recording, functions);
	for (guint index = 0; index < functions->len; index++)
		add_costs(costs, &g_array_index(functions, struct function, index));
	merge_one_line_functions(recording, functions, costs);
	return summary_sorted(costs, offsetof(struct own_cost, self_ns));
}

int64_t own_costs_count_calls(const struct recording *recording, const struct frame *function,
			      const struct frame *caller)
{
	int64_t calls = 0;

	for (guint index = 0; index < recording->trace.tables[TABLE_CALLERS]->len; index++) {
		const struct caller_row *row =
			TRACE_ROW(&recording->trace, TABLE_CALLERS, caller_row, index);

		if (recording_frame(recording, row->frame) == function &&
		    (!caller || (row->caller != TRACE_UNKNOWN &&
				 recording_frame(recording, row->caller) == caller)))
			calls = summary_sum(calls, row->calls);
	}
	return calls;
}
