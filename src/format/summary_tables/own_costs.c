#include "format/summary_tables/own_costs.h"

#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"
#include "recording/pair.h"

/* A call is named if it has this much of a function or a line. */
#define CALLEE_SHARE_MIN 0.25
/* The lines that name a function are taken for its callers if they have this much of its time. */
#define NAMED_SHARE_MIN 0.9
/* A line is a candidate for what is left of its function if it may have this much of it. */
#define CANDIDATE_SHARE_MIN 0.1
/* Reading a line scans its file, so the lines of a huge function are not read. */
#define NAMED_LINES_MAX 2000

struct function {
	const struct frame *frame;
	/* Own functions are 1 + their index here, and none is 0. */
	GHashTable *callee_times; /* own function -> its time */
	GHashTable *inner_times; /* (own function, the own function that it called) -> time */
	struct place_sums *self;
	GPtrArray *lines; /* of struct line_row */
	guint last_stack;
};

static void clear_function(void *pointer)
{
	struct function *function = pointer;

	place_sums_free(function->self);
	g_ptr_array_unref(function->lines);
	g_hash_table_unref(function->callee_times);
	g_hash_table_unref(function->inner_times);
}

static struct function *function_for(GArray *functions, GHashTable *numbers,
				     const struct frame *frame)
{
	guint number = key_number(numbers, frame);

	if (number == functions->len)
		g_array_append_vals(functions,
				    &(struct function){ frame, g_hash_table_new(NULL, NULL),
							pair_table_new(), place_sums_new(),
							g_ptr_array_new() },
				    1);
	return &g_array_index(functions, struct function, number);
}

static int64_t time_at(GHashTable *times, const void *key)
{
	return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(times, key));
}

static void add_time(GHashTable *times, void *key, uint64_t time_ns)
{
	g_hash_table_insert(times, key, GSIZE_TO_POINTER(time_at(times, key) + time_ns));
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

		guint callee = 0, inner = 0;

		for (uint32_t id = sum->stack; id != STACK_EMPTY;
		     id = recording_stack(recording, id)->caller) {
			const struct frame *frame =
				recording_frame(recording, recording_stack(recording, id)->frame);

			if (!frame->is_own || frame->is_hidden)
				continue;

			struct function *function = function_for(functions, numbers, frame);

			if (callee && function->last_stack != index + 1) {
				add_time(function->callee_times, GUINT_TO_POINTER(callee),
					 sum->count);
				if (inner)
					add_time(function->inner_times, pair_key(callee, inner),
						 sum->count);
			}
			function->last_stack = index + 1;
			inner = callee;
			callee = 1 + key_number(numbers, frame);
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

static bool is_word_character(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

/* Whether `text` has the last word of `name`: "total" for "Cart#total". */
static bool mentions(const char *text, const char *name)
{
	const char *word = name + strlen(name);

	while (word > name && !strchr(".#: ", word[-1]))
		word--;
	for (const char *at = text; *word && at && (at = strstr(at, word)); at++)
		if ((at == text || !is_word_character(at[-1])) &&
		    !is_word_character(at[strlen(word)]))
			return true;
	return false;
}

struct line_time {
	const struct line_row *row;
	uint32_t number;
	char *text; /* may be NULL */
	int64_t self_ns; /* at least */
	int64_t unsure_ns; /* what was taken from it for calls that other lines may have made */
};

static void clear_line_time(void *line)
{
	g_free(((struct line_time *)line)->text);
}

/* The lines of one function, while the time of its callees is taken from them. */
struct line_times {
	const struct recording *recording;
	const GArray *functions;
	const struct function *function;
	place_source *source_of;
	GArray *lines; /* of struct line_time */
	int64_t excess_ns; /* by which the lines' time exceeds the function's */
};

static const struct function *function_at(const struct line_times *times, guint number)
{
	return &g_array_index(times->functions, struct function, number - 1);
}

static bool begins_at(const struct line_times *times, const struct function *callee,
		      const struct line_time *line)
{
	return callee->frame->path == times->function->frame->path &&
	       callee->frame->line == line->number;
}

/* Tests for the lines that may have made a call. */
typedef bool line_test(const struct line_times *times, const struct function *callee,
		       const struct line_time *line);

static bool is_naming(const struct line_times *times, const struct function *callee,
		      const struct line_time *line)
{
	return begins_at(times, callee, line) || mentions(line->text, callee->frame->name);
}

static bool is_loop(const struct line_times *times, const struct function *callee,
		    const struct line_time *line)
{
	return line->text && g_str_has_prefix(line->text, "for ");
}

static bool is_any(const struct line_times *times, const struct function *callee,
		   const struct line_time *line)
{
	return true;
}

static bool is_generator(const struct line_times *times, const struct function *function)
{
	for (guint index = 0; index < MIN(function->lines->len, NAMED_LINES_MAX); index++) {
		const struct line_row *row = function->lines->pdata[index];
		const struct frame *frame = recording_frame(times->recording, row->frame);
		g_autofree char *text =
			times->source_of(times->recording, frame->path, frame->line);

		if (mentions(text, "yield"))
			return true;
	}
	return false;
}

/* Takes a callee's time from the lines that pass the test, unless those cannot hold it. */
static bool subtract_from(struct line_times *times, line_test *test, const struct function *callee,
			  int64_t time_ns)
{
	g_autoptr(GPtrArray) passed = g_ptr_array_new();
	double passed_ns = 0;

	for (guint index = 0; index < times->lines->len; index++) {
		struct line_time *line = &g_array_index(times->lines, struct line_time, index);

		if (!test(times, callee, line))
			continue;
		g_ptr_array_add(passed, line);
		passed_ns += (double)line->row->total_ns;
	}
	if (test != is_any && passed_ns < NAMED_SHARE_MIN * (double)time_ns)
		return false;
	for (guint index = 0; index < passed->len; index++) {
		struct line_time *line = passed->pdata[index];

		line->self_ns -= time_ns;
		line->unsure_ns += passed->len > 1 ? time_ns : 0;
	}
	return true;
}

/* A line names a decorated function, but calls its wrapper. Returns the time that is left. */
static int64_t subtract_wrapped(struct line_times *times, guint wrapper, int64_t time_ns)
{
	GHashTableIter iterator;
	void *number;

	g_hash_table_iter_init(&iterator, function_at(times, wrapper)->callee_times);
	while (g_hash_table_iter_next(&iterator, &number, NULL)) {
		guint inner = GPOINTER_TO_UINT(number);
		int64_t inner_ns = time_at(times->function->inner_times, pair_key(wrapper, inner));

		if (!inner_ns)
			continue;
		if (subtract_from(times, is_naming, function_at(times, inner), inner_ns))
			time_ns -= inner_ns;
	}
	return time_ns;
}

static void subtract_callee(struct line_times *times, guint number, int64_t time_ns)
{
	const struct function *callee = function_at(times, number);

	/* A line's row may have the time of a function that lies all on that line twice. */
	for (guint index = 0; !callee->lines->len && index < times->lines->len; index++) {
		struct line_time *line = &g_array_index(times->lines, struct line_time, index);
		int64_t twice_ns =
			begins_at(times, callee, line) ? MIN(times->excess_ns, time_ns) : 0;

		line->self_ns -= twice_ns;
		times->excess_ns -= twice_ns;
	}
	if (subtract_from(times, is_naming, callee, time_ns))
		return;
	if (is_generator(times, callee) && subtract_from(times, is_loop, callee, time_ns))
		return;
	subtract_from(times, is_any, callee, subtract_wrapped(times, number, time_ns));
}

static GArray *time_lines(const struct recording *recording, const GArray *functions,
			  const struct function *function, place_source *source_of)
{
	GArray *lines = g_array_new(false, false, sizeof(struct line_time));
	struct line_times times = { recording, functions, function, source_of, lines };
	bool reads_text = g_hash_table_size(function->callee_times) &&
			  function->lines->len <= NAMED_LINES_MAX;
	int64_t excess_ns = 0;
	GHashTableIter iterator;
	void *callee, *time_ns;

	g_array_set_clear_func(lines, clear_line_time);
	for (guint index = 0; index < function->lines->len; index++) {
		const struct line_row *row = function->lines->pdata[index];
		const struct frame *frame = recording_frame(recording, row->frame);
		struct line_time line = { row, frame->line,
					  reads_text
						  ? source_of(recording, frame->path, frame->line)
						  : NULL,
					  row->total_ns };

		g_array_append_val(lines, line);
		excess_ns = summary_sum(excess_ns, row->total_ns);
	}
	g_hash_table_iter_init(&iterator, function->callee_times);
	while (g_hash_table_iter_next(&iterator, NULL, &time_ns))
		excess_ns -= (int64_t)GPOINTER_TO_SIZE(time_ns);
	times.excess_ns = MAX(excess_ns - (int64_t)place_sums_total(function->self), 0);
	g_hash_table_iter_init(&iterator, function->callee_times);
	while (lines->len && g_hash_table_iter_next(&iterator, &callee, &time_ns))
		subtract_callee(&times, GPOINTER_TO_UINT(callee),
				(int64_t)GPOINTER_TO_SIZE(time_ns));
	return lines;
}

static int compare_numbers(const void *one, const void *other)
{
	return (*(const uint32_t *)one > *(const uint32_t *)other) -
	       (*(const uint32_t *)one < *(const uint32_t *)other);
}

/* Notes the lines that may have the time that no line got. */
static void find_candidates(struct own_cost *rest, const GArray *lines)
{
	uint32_t numbers[OWN_COST_CANDIDATES];
	guint count = 0;

	for (guint index = 0; index < lines->len; index++) {
		const struct line_time *line = &g_array_index(lines, struct line_time, index);
		int64_t room_ns = MAX(line->self_ns + line->unsure_ns, 0) - MAX(line->self_ns, 0);

		if ((double)room_ns < CANDIDATE_SHARE_MIN * (double)rest->self_ns)
			continue;
		if (count == OWN_COST_CANDIDATES)
			return;
		numbers[count++] = line->number;
	}
	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	memcpy(rest->candidates, numbers, count * sizeof(*numbers));
}

static void add_costs(GArray *costs, const struct function *function, const GArray *lines)
{
	double callee_ns, lines_ns = 0;
	struct place place = place_sums_greatest(function->self, CALLEE_SHARE_MIN, &callee_ns);
	struct own_cost whole = { function->frame, NULL, (int64_t)place_sums_total(function->self),
				  place.callee, (int64_t)callee_ns };
	int64_t left_ns = whole.self_ns;

	for (guint index = 0; index < lines->len; index++)
		lines_ns += (double)MAX(g_array_index(lines, struct line_time, index).self_ns, 0);

	/* The lines of a recursive function include each other. */
	double scale = lines_ns > (double)whole.self_ns ? (double)whole.self_ns / lines_ns : 1;

	for (guint index = 0; index < lines->len; index++) {
		const struct line_time *line = &g_array_index(lines, struct line_time, index);
		int64_t self_ns = (int64_t)(scale * (double)MAX(line->self_ns, 0));

		add_part(costs, &whole, line->row, self_ns);
		left_ns -= self_ns;
	}
	add_part(costs, &whole, NULL, left_ns);
	if (left_ns > 0)
		find_candidates(&g_array_index(costs, struct own_cost, costs->len - 1), lines);
}

static char *line_key(const struct frame *frame)
{
	return g_strdup_printf("%p %u", frame->path, frame->line);
}

/* A block or a comprehension that has no line but its first is a part of that line. */
static void merge_one_line_functions(const struct recording *recording, const GArray *functions,
				     GArray *costs)
{
	g_autoptr(GHashTable) by_line =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) with_lines = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < functions->len; index++) {
		const struct function *function = &g_array_index(functions, struct function, index);

		if (function->lines->len)
			g_hash_table_add(with_lines, (void *)function->frame);
		for (guint at = 0; at < function->lines->len; at++) {
			struct line_row *row = function->lines->pdata[at];

			g_hash_table_insert(rows, line_key(recording_frame(recording, row->frame)),
					    row);
		}
	}
	for (guint index = 0; index < costs->len; index++) {
		struct own_cost *cost = &g_array_index(costs, struct own_cost, index);

		if (cost->line)
			g_hash_table_insert(by_line,
					    line_key(recording_frame(recording, cost->line->frame)),
					    cost);
	}
	for (guint index = 0; index < costs->len; index++) {
		struct own_cost *cost = &g_array_index(costs, struct own_cost, index);
		g_autofree char *key = line_key(cost->function);
		struct own_cost *line = g_hash_table_lookup(by_line, key);

		if (g_hash_table_contains(with_lines, cost->function))
			continue;
		/* The line has no time but this function's. */
		if (!line) {
			cost->line = g_hash_table_lookup(rows, key);
			if (cost->line)
				g_hash_table_insert(by_line, g_steal_pointer(&key), cost);
			continue;
		}
		if (cost->self_ns > line->self_ns) {
			line->callee = cost->callee;
			line->callee_ns = cost->callee_ns;
		}
		line->self_ns += cost->self_ns;
		cost->self_ns = 0;
	}
}

GArray *own_costs_new(const struct recording *recording, const GArray *sums,
		      place_source *source_of)
{
	g_autoptr(GArray) functions = sum_functions(recording, sums);
	g_autoptr(GArray) costs = g_array_new(false, false, sizeof(struct own_cost));

	/* A filter leaves out samples, and nothing of the lines' sums. */
	if (!recording->metadata.filtered_out)
		assign_lines(recording, functions);
	for (guint index = 0; index < functions->len; index++) {
		const struct function *function = &g_array_index(functions, struct function, index);
		g_autoptr(GArray) lines = time_lines(recording, functions, function, source_of);

		add_costs(costs, function, lines);
	}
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
