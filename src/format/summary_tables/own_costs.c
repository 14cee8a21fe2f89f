#include "format/summary_tables/own_costs.h"

#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"

/* A call is named if it has this much of a function or a line. */
#define CALLEE_SHARE_MIN 0.25
/* The lines that name a function are taken for its callers if they have this much of its time. */
#define NAMED_SHARE_MIN 0.9
/* Reading a line scans its file, so the lines of a huge function are not read. */
#define NAMED_LINES_MAX 2000

struct function {
	const struct frame *frame;
	GHashTable *callee_times; /* of own functions: 1 + the index of each -> its time */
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
}

static struct function *function_for(GArray *functions, GHashTable *numbers,
				     const struct frame *frame)
{
	guint number = key_number(numbers, frame);

	if (number == functions->len)
		g_array_append_vals(functions,
				    &(struct function){ frame, g_hash_table_new(NULL, NULL),
							place_sums_new(), g_ptr_array_new() },
				    1);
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

		void *callee = NULL;

		for (uint32_t id = sum->stack; id != STACK_EMPTY;
		     id = recording_stack(recording, id)->caller) {
			const struct frame *frame =
				recording_frame(recording, recording_stack(recording, id)->frame);

			if (!frame->is_own || frame->is_hidden)
				continue;

			struct function *function = function_for(functions, numbers, frame);
			size_t time_ns = GPOINTER_TO_SIZE(
				g_hash_table_lookup(function->callee_times, callee));

			if (callee && function->last_stack != index + 1)
				g_hash_table_insert(function->callee_times, callee,
						    GSIZE_TO_POINTER(time_ns + sum->count));
			function->last_stack = index + 1;
			callee = GUINT_TO_POINTER(1 + key_number(numbers, frame));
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
	int64_t self_ns;
};

static void clear_line_time(void *line)
{
	g_free(((struct line_time *)line)->text);
}

static bool begins_at(const struct function *callee, const struct function *caller,
		      const struct line_time *line)
{
	return callee->frame->path == caller->frame->path && callee->frame->line == line->number;
}

/* Takes a callee's time from the lines that name it, or from all if those cannot hold it. */
static void subtract_callee(GArray *lines, const struct function *function,
			    const struct function *callee, int64_t time_ns)
{
	g_autofree bool *names = g_new0(bool, lines->len);
	double named_ns = 0;

	for (guint index = 0; index < lines->len; index++) {
		struct line_time *line = &g_array_index(lines, struct line_time, index);
		bool begins = begins_at(callee, function, line);
		/* The row of a line also has the time of a function that lies all on that line. */
		int64_t shared_ns = begins && !callee->lines->len ? time_ns : 0;

		names[index] = begins || mentions(line->text, callee->frame->name);
		named_ns += names[index] ? (double)MAX(line->row->total_ns - shared_ns, 0) : 0;
		line->self_ns -= shared_ns;
	}
	for (guint index = 0; index < lines->len; index++)
		if (names[index] || named_ns < NAMED_SHARE_MIN * (double)time_ns)
			g_array_index(lines, struct line_time, index).self_ns -= time_ns;
}

static GArray *time_lines(const struct recording *recording, const GArray *functions,
			  const struct function *function, place_source *source_of)
{
	GArray *lines = g_array_new(false, false, sizeof(struct line_time));
	bool reads_text = g_hash_table_size(function->callee_times) &&
			  function->lines->len <= NAMED_LINES_MAX;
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
	}
	g_hash_table_iter_init(&iterator, function->callee_times);
	while (g_hash_table_iter_next(&iterator, &callee, &time_ns))
		subtract_callee(
			lines, function,
			&g_array_index(functions, struct function, GPOINTER_TO_UINT(callee) - 1),
			(int64_t)GPOINTER_TO_SIZE(time_ns));
	return lines;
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
