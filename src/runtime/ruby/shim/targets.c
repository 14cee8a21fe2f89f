/*
 * Hooks on single instruction sequences, by targeted TracePoints. Unlike a global hook, these leave
 * all other code as it is, and their own code as it was once they are off.
 *
 * A TracePoint takes one target, with all that is nested in it, and each one that is enabled makes
 * YJIT walk the heap and drop its code. So targets are hooked in batches: the TracePoint is aimed
 * at a dummy parent, whose children are the batch for the length of that call. Ruby finds children
 * in a copy of the bytecode that is never run, and only that copy is changed.
 */
#include "runtime/ruby/shim/targets.h"

/* Each batch keeps its code from being collected. */
#define BATCHES_MAX 20000
#define FIRST_CAPACITY 16
/* This compiles to three words: an instruction, the name and the child. */
#define CHILD_NAME "a"
#define CHILD_SOURCE "def " CHILD_NAME ";end\n"
#define CHILD_WORDS 3

enum batch_field {
	BATCH_POINT,
	BATCH_PARENT,
	BATCH_TARGETS,
};

/* Hidden arrays and hashes, since they hold internal objects. */
static ruby_value batches; /* the first `ended_count` are of earlier sessions */
static ruby_value owners; /* each hooked instruction sequence -> the number of its batch */
static ruby_value parent;

static long ended_count, parent_capacity;
static u64 batches_made, first_live_number;
static bool batches_overlap, release_is_due;
static u64 own_ractor;
static ruby_hook *target_hook;
static u32 target_events;

ruby_value targets_new_list(void)
{
	return rb_obj_hide(rb_ary_new());
}

ruby_value targets_new_set(void)
{
	return rb_obj_hide(rb_ident_hash_new());
}

static ruby_value fixnum(u64 number)
{
	return number << 1 | 1;
}

static void on_point(ruby_value point, void *number)
{
	const struct ruby_event *event = rb_tracearg_from_tracepoint(point);

	/* Before 4.0, every Ractor calls a targeted hook. */
	if (COUNTERS_UNLIKELY(ruby_ractor_of(event->context) != own_ractor))
		return;
	if (COUNTERS_UNLIKELY((u64)number < first_live_number)) {
		if (release_is_due)
			ruby_postpone(JOB_CLEAN_UP);
		return;
	}
	if (COUNTERS_UNLIKELY(batches_overlap) &&
	    rb_hash_lookup2(owners, event->frame->iseq, RUBY_FALSE) != fixnum((u64)number))
		return;
	target_hook(RUBY_FALSE, event);
}

void targets_begin(ruby_hook *hook, u32 events)
{
	if (!batches) {
		rb_gc_register_address(&batches);
		rb_gc_register_address(&owners);
		rb_gc_register_address(&parent);
		batches = targets_new_list();
	}
	owners = targets_new_set();
	batches_overlap = false;
	own_ractor = ruby_ractor_of(ruby_current_context());
	target_hook = hook;
	target_events = events;
}

bool targets_has(u64 iseq)
{
	return rb_hash_lookup2(owners, iseq, RUBY_FALSE);
}

bool targets_has_any(void)
{
	return batches_made > first_live_number;
}

bool targets_are_full(void)
{
	return batches_made - first_live_number >= BATCHES_MAX;
}

static ruby_value add_child(ruby_value child, ruby_value list)
{
	return rb_ary_push(list, rb_iseqw_to_iseq(child));
}

ruby_value targets_children(u64 iseq)
{
	ruby_value list = targets_new_list();

	rb_block_call(rb_iseqw_new(iseq), rb_intern("each_child"), 0, NULL, add_child, list);
	return list;
}

static void add_descendants(ruby_value set, u64 iseq)
{
	ruby_value children = targets_children(iseq), child;

	for (long index = 0; (child = ruby_list_at(children, index)); index++) {
		if (rb_hash_lookup2(set, child, RUBY_FALSE))
			continue;
		rb_hash_aset(set, child, RUBY_TRUE);
		add_descendants(set, child);
	}
}

static int take_ownership(ruby_value iseq, ruby_value unused, ruby_value number)
{
	if (targets_has(iseq))
		batches_overlap = true;
	else
		rb_hash_aset(owners, iseq, number);
	return 0;
}

static void grow_parent(long count)
{
	if (count <= parent_capacity)
		return;

	ruby_value source = rb_str_new_cstr("");

	count = count < FIRST_CAPACITY ? FIRST_CAPACITY : count;
	for (long index = 0; index < count; index++)
		rb_str_cat_cstr(source, CHILD_SOURCE);
	parent = ruby_compile(source);
	parent_capacity = count;
}

/* Returns false if the parent has not been compiled as expected. */
static bool adopt_targets(ruby_value batch)
{
	u64 iseq = rb_iseqw_to_iseq(rb_ary_entry(batch, BATCH_PARENT));
	u64 *code = rb_iseq_original_iseq(iseq), name = rb_intern(CHILD_NAME);
	ruby_value targets = rb_ary_entry(batch, BATCH_TARGETS);
	u32 words = ruby_iseq_words(iseq);
	long index = 0;

	for (; words > CHILD_WORDS && code[1] == name; code += CHILD_WORDS, words -= CHILD_WORDS)
		code[2] = ruby_list_at(targets, index++);
	return !ruby_list_at(targets, index);
}

static ruby_value enable_batch(ruby_value batch)
{
	ruby_enable_on(rb_ary_entry(batch, BATCH_POINT), rb_ary_entry(batch, BATCH_PARENT));
	return RUBY_FALSE;
}

bool targets_add(ruby_value candidates, bool may_be_compiled)
{
	ruby_value covered = targets_new_set(), targets = targets_new_list(), iseq;
	ruby_value batch = targets_new_list();
	long count = 0;

	for (long index = 0; (iseq = ruby_list_at(candidates, index)); index++)
		if (!rb_hash_lookup2(covered, iseq, RUBY_FALSE))
			add_descendants(covered, iseq);
	for (long index = 0; (iseq = ruby_list_at(candidates, index)); index++) {
		if (rb_hash_lookup2(covered, iseq, RUBY_FALSE))
			continue;
		rb_hash_aset(covered, iseq, RUBY_TRUE);
		rb_ary_push(targets, iseq);
		count++;
	}
	grow_parent(count);
	rb_ary_push(batch,
		    rb_tracepoint_new(RUBY_FALSE, target_events, on_point, (void *)batches_made));
	rb_ary_push(batch, parent);
	rb_ary_push(batch, targets);
	if (!adopt_targets(batch))
		return false;

	/* Code that has never run has no JIT code to drop. */
	bool is_suspended = !may_be_compiled && ruby_suspend_jit_invalidation();
	bool is_enabled = ruby_call_unobserved(enable_batch, batch);

	if (is_suspended)
		ruby_resume_jit_invalidation();
	if (!is_enabled)
		return false;
	rb_ary_push(batches, batch);
	rb_hash_foreach(covered, take_ownership, fixnum(batches_made++));
	return true;
}

void targets_end(void)
{
	if (!owners)
		return;
	ended_count += (long)(batches_made - first_live_number);
	first_live_number = batches_made;
	owners = parent = RUBY_FALSE;
	parent_capacity = 0;
	release_is_due = ended_count;
}

/*
 * Removing a targeted hook from a block also removes the trace instruction by which a global hook
 * for calls sees it as a define_method method. This makes Ruby reinsert what global hooks need.
 */
static void restore_global_events(u64 iseq)
{
	u32 events = *(const u32 *)(iseq + (ruby_series() < 400 ? 32 : 28));

	if (events) {
		rb_iseq_trace_set(iseq, 0);
		rb_iseq_trace_set(iseq, events);
	}
}

static int restore_each(ruby_value iseq, ruby_value unused, ruby_value more_unused)
{
	restore_global_events(iseq);
	return 0;
}

static ruby_value release_ended(ruby_value unused)
{
	ruby_value released = targets_new_set(), iseq;

	while (ended_count) {
		ruby_value batch = rb_ary_shift(batches);
		ruby_value targets = rb_ary_entry(batch, BATCH_TARGETS);

		ended_count--;
		adopt_targets(batch);
		rb_tracepoint_disable(rb_ary_entry(batch, BATCH_POINT));
		for (long index = 0; (iseq = ruby_list_at(targets, index)); index++) {
			rb_hash_aset(released, iseq, RUBY_TRUE);
			add_descendants(released, iseq);
		}
	}
	rb_hash_foreach(released, restore_each, RUBY_FALSE);
	return RUBY_FALSE;
}

bool targets_release(void)
{
	/*
	 * Disabling frees a list of hooks. Ruby holds a pointer to that list while it runs a global
	 * hook, and another Ractor may be going through it. The next event retries.
	 */
	if (!ended_count || ruby_is_in_any_hook())
		return false;
	release_is_due = false;
	return !ruby_has_ractors() && ruby_call_unobserved(release_ended, RUBY_FALSE);
}
