#include "format/summary_tables/slow_calls.h"

#include "format/summary_tables/summary_tables_private.h"
#include "recording/intern/keys.h"
#include "recording/transform/sums.h"

#define CAUSE_PERCENT_MIN 20
#define CAUSE_PERCENT_CLEAR 50

struct nested {
	const struct slice_row *slice;
	uint32_t depth; /* of its stack */
	uint32_t own_stack; /* its stack up to the innermost own frame; empty without one */
	struct nested *owner; /* the slice that is charged for it, perhaps itself */
	int64_t self_ns; /* outside the slices in it */
	int64_t charged_ns;
	bool has_other_owners; /* inside it */
	bool is_called_by_owner;
	guint function; /* 1 + its index among the functions if it is an entry, or 0 */
};

/* What is known of each of the recording's stacks. */
struct stack_facts {
	uint32_t depth, own_stack;
	guint function; /* as in struct nested, of the entries with this stack */
	double slow_ns; /* the lengths of the owners with this stack */
	guint calling_function; /* likewise, of the entries that made slow library calls with it */
	double called_ns; /* the lengths of those calls */
	double total_ns; /* of all calls with this stack, slow or not */
};

/* A stack's id is greater than its caller's. */
static struct stack_facts *describe_stacks(const struct recording *recording)
{
	struct stack_facts *facts = g_new0(struct stack_facts, recording->stacks->len);

	for (uint32_t id = STACK_EMPTY + 1; id < recording->stacks->len; id++) {
		const struct stack *stack = recording_stack(recording, id);
		const struct frame *frame = recording_frame(recording, stack->frame);

		facts[id].depth = facts[stack->caller].depth + 1;
		facts[id].own_stack =
			frame->is_own && !frame->is_hidden ? id : facts[stack->caller].own_stack;
	}
	return facts;
}

#define COMPARE(one, other) (((one) > (other)) - ((one) < (other)))

static int compare_tracks(const struct slice_row *one, const struct slice_row *other)
{
	return COMPARE(one->pid, other->pid)
		       ?: COMPARE(one->tid, other->tid) ?: COMPARE(one->fiber, other->fiber);
}

static int compare_outer_first(const void *one_pointer, const void *other_pointer)
{
	const struct nested *one = one_pointer, *other = other_pointer;

	return compare_tracks(one->slice, other->slice)
		       ?: COMPARE(one->slice->start_ns, other->slice->start_ns)
				  ?: COMPARE(one->depth, other->depth);
}

/* `next` does not start before `open`. */
static bool encloses(const struct nested *open, const struct nested *next)
{
	return !compare_tracks(open->slice, next->slice) && open->depth < next->depth &&
	       next->slice->start_ns <= open->slice->start_ns + open->slice->length_ns;
}

static GArray *list_slices(const struct recording *recording, const struct stack_facts *facts)
{
	GArray *slices = g_array_new(false, false, sizeof(struct nested));

	for (guint index = 0; index < recording->trace.tables[TABLE_SLICES]->len; index++) {
		const struct slice_row *slice =
			TRACE_ROW(&recording->trace, TABLE_SLICES, slice_row, index);
		struct nested nested = { slice, facts[slice->stack].depth,
					 facts[slice->stack].own_stack,
					 .self_ns = slice->length_ns };

		if (slice->stack != STACK_EMPTY &&
		    !recording_frame(recording, recording_stack(recording, slice->stack)->frame)
			     ->is_hidden)
			g_array_append_val(slices, nested);
	}
	g_array_sort(slices, compare_outer_first);
	return slices;
}

static void charge_slices(GArray *slices)
{
	g_autoptr(GPtrArray) open = g_ptr_array_new();

	for (guint index = 0; index < slices->len; index++) {
		struct nested *next = &g_array_index(slices, struct nested, index);

		while (open->len && !encloses(open->pdata[open->len - 1], next))
			g_ptr_array_set_size(open, (int)open->len - 1);

		struct nested *outer = open->len ? open->pdata[open->len - 1] : NULL;

		next->owner = next;
		g_ptr_array_add(open, next);
		if (!outer)
			continue;
		outer->self_ns = MAX(outer->self_ns - next->slice->length_ns, 0);
		if (next->own_stack != STACK_EMPTY && next->own_stack == outer->own_stack)
			next->owner = outer->owner;
		else
			outer->owner->has_other_owners = true;
		next->is_called_by_owner = next->owner == outer;
	}
	for (guint index = 0; index < slices->len; index++) {
		const struct nested *each = &g_array_index(slices, struct nested, index);

		each->owner->charged_ns = summary_sum(each->owner->charged_ns, each->self_ns);
	}
}

static void clear_function(void *function)
{
	g_array_unref(((struct slow_function *)function)->calls);
}

static GArray *group_entries(const struct recording *recording, GArray *slices,
			     struct stack_facts *facts)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *functions = g_array_new(false, true, sizeof(struct slow_function));

	g_array_set_clear_func(functions, clear_function);
	for (guint index = 0; index < slices->len; index++) {
		struct nested *entry = &g_array_index(slices, struct nested, index);
		const struct slice_row *slice = entry->slice;
		struct stack_facts *stack = &facts[slice->stack];

		if (entry->owner != entry)
			continue;
		stack->slow_ns += (double)slice->length_ns;
		if (entry->has_other_owners &&
		    (uint64_t)entry->charged_ns < MAX(recording->metadata.min_slice_ns, 1))
			continue;
		if (!stack->function) {
			struct place place = place_of_stack(recording, slice->stack);

			if (!place.frame)
				continue;
			stack->function =
				1 + key_number_take(numbers, g_strdup_printf("%p %p", place.frame,
									     place.callee));
			if (stack->function > functions->len)
				g_array_append_vals(
					functions,
					&(struct slow_function){
						place, g_array_new(false, false,
								   sizeof(struct slow_call)) },
					1);
		}
		entry->function = stack->function;

		struct slow_function *function =
			&g_array_index(functions, struct slow_function, entry->function - 1);

		g_array_append_vals(function->calls,
				    &(struct slow_call){ slice, entry->charged_ns }, 1);
		function->charged_ns = summary_sum(function->charged_ns, entry->charged_ns);
		function->length_ns = summary_sum(function->length_ns, slice->length_ns);
		function->unfinished += !!slice->unfinished;
	}
	return functions;
}

static GPtrArray *new_sums(guint count)
{
	GPtrArray *sums = g_ptr_array_new_with_free_func((GDestroyNotify)place_sums_free);

	while (sums->len < count)
		g_ptr_array_add(sums, place_sums_new());
	return sums;
}

static void note_library_calls(const GArray *slices, struct stack_facts *facts)
{
	for (guint index = 0; index < slices->len; index++) {
		const struct nested *each = &g_array_index(slices, struct nested, index);

		if (!each->is_called_by_owner || !each->owner->function)
			continue;
		facts[each->slice->stack].calling_function = each->owner->function;
		facts[each->slice->stack].called_ns += (double)each->slice->length_ns;
	}
}

/*
 * Slices do not show the fast calls inside them, and samples do not tell slow calls from fast ones.
 * For each function, `all` gets the samples of all calls with its entries' stacks, and `called`
 * those of its slow library calls' stacks, in proportion. Both leave out the entries inside.
 */
static void sum_samples(const struct recording *recording, struct stack_facts *facts,
			GPtrArray *all, GPtrArray *called)
{
	g_autoptr(GArray) samples = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });

	for (guint index = 0; index < samples->len; index++) {
		const struct sample *sample = &g_array_index(samples, struct sample, index);

		facts[sample->stack].total_ns += (double)sample->count;
	}
	for (uint32_t id = recording->stacks->len - 1; id != STACK_EMPTY; id--)
		facts[recording_stack(recording, id)->caller].total_ns += facts[id].total_ns;
	for (guint index = 0; index < samples->len; index++) {
		const struct sample *sample = &g_array_index(samples, struct sample, index);
		double left_ns = (double)sample->count;
		struct place place = { 0 };

		for (uint32_t id = sample->stack; id != STACK_EMPTY && left_ns > 0;
		     id = recording_stack(recording, id)->caller) {
			const struct stack_facts *stack = &facts[id];

			if (!place.frame && (stack->function || stack->calling_function))
				place = place_of_stack(recording, sample->stack);
			if (stack->function)
				place_sums_add(all->pdata[stack->function - 1], place, left_ns);
			if (stack->calling_function)
				place_sums_add(called->pdata[stack->calling_function - 1], place,
					       left_ns * stack->called_ns / stack->total_ns);
			left_ns *= 1 - stack->slow_ns / stack->total_ns;
		}
	}
}

static void choose_cause(struct slow_function *function, const struct place_sums *all,
			 const struct place_sums *called)
{
	double charged_ns = (double)MAX(function->charged_ns, 1), of_all_ns, of_called_ns;
	struct place of_all = place_sums_greatest(all, 0.5, &of_all_ns);
	struct place of_called = place_sums_greatest(called, 0.5, &of_called_ns);

	/* The fast calls may have spent all their time there, and only the rest is certain. */
	of_all_ns -= MAX(place_sums_total(all) - charged_ns, 0);

	bool uses_all = of_all_ns >= MIN(of_called_ns, charged_ns * CAUSE_PERCENT_CLEAR / 100);

	function->cause_percent =
		MIN(100 * (uses_all ? of_all_ns : of_called_ns) / charged_ns, 100);
	if (function->cause_percent >= CAUSE_PERCENT_MIN)
		function->cause = uses_all ? of_all : of_called;
}

static int compare_calls(const void *one, const void *other)
{
	return COMPARE(((const struct slow_call *)other)->slice->length_ns,
		       ((const struct slow_call *)one)->slice->length_ns);
}

static int compare_functions(const void *one_pointer, const void *other_pointer)
{
	const struct slow_function *one = one_pointer, *other = other_pointer;

	return COMPARE(place_is_own(other->place), place_is_own(one->place))
		       ?: COMPARE(other->charged_ns, one->charged_ns);
}

GArray *slow_functions_new(const struct recording *recording)
{
	g_autofree struct stack_facts *facts = describe_stacks(recording);
	g_autoptr(GArray) slices = list_slices(recording, facts);

	charge_slices(slices);

	GArray *functions = group_entries(recording, slices, facts);
	g_autoptr(GPtrArray) all = new_sums(functions->len), called = new_sums(functions->len);

	note_library_calls(slices, facts);
	sum_samples(recording, facts, all, called);
	for (guint index = 0; index < functions->len; index++) {
		struct slow_function *function =
			&g_array_index(functions, struct slow_function, index);

		choose_cause(function, all->pdata[index], called->pdata[index]);
		g_array_sort(function->calls, compare_calls);
	}
	g_array_sort(functions, compare_functions);
	return functions;
}
