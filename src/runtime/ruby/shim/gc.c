/*
 * Traces garbage collections. One may mark and sweep in many short steps, while the program runs in
 * between. Its pause is their sum, and is reported after each step, since any may be the last.
 */
#include "runtime/ruby/shim/probes.h"
#include "runtime/ruby/shim/shim.h"

static ruby_value majors_key, freed_key, ractor_watch;
static struct shm_event collection;
static u32 collection_generation; /* of the counters that it is for; 0 between collections */
static u64 step_start_ns, majors_before, freed_before;
static bool is_swept;

static void report(struct counters *counters, u64 now_ns)
{
	if (collection_generation != session_state.generation)
		return;
	collection.length_ns += now_ns - step_start_ns;
	collection.level = rb_gc_stat(majors_key) != majors_before;
	collection.value = (s64)(rb_gc_stat(freed_key) - freed_before);
	step_start_ns = now_ns;
	if (collection.tid)
		counters_report(counters, &collection);
	if (is_swept) {
		TRANSECT_GC_DONE(collection.value);
		collection_generation = 0;
	}
}

static void on_start(struct counters *counters, const struct ruby_event *event, u64 now_ns)
{
	struct counters_thread *thread =
		session_counts(counters, TRACE_GC) ? ruby_thread(counters, event) : NULL;
	struct ruby_chain chain = ruby_chain(thread, event->context, event->frame, true);

	report(counters, now_ns);
	collection = (struct shm_event){ now_ns, .type = EVENT_COLLECTION };
	if (thread) {
		/* Ruby aborts if the stack overflows during a collection. */
		bool has_room = ruby_stack_room(event->context) >= CALL_STACK_BYTES;

		collection.id = counters_stack(thread, has_room ? &chain.chain : NULL);
		collection.tid = thread->tid;
	}
	collection_generation = session_state.generation;
	majors_before = rb_gc_stat(majors_key);
	freed_before = rb_gc_stat(freed_key);
	is_swept = false;
	TRANSECT_GC_START(EVENT_UNKNOWN);
	RUBY_PROBE(gc__mark__begin);
	step_start_ns = session_now(counters);
}

static void on_event(ruby_value unused, const struct ruby_event *event)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);

	if (!counters)
		return;
	if (event->flag == RUBY_EVENT_GC_ENTER) {
		step_start_ns = session_now(counters);
	} else if (event->flag == RUBY_EVENT_GC_START) {
		on_start(counters, event, session_now(counters));
	} else if (event->flag == RUBY_EVENT_GC_END_MARK) {
		RUBY_PROBE(gc__mark__end);
		RUBY_PROBE(gc__sweep__begin);
	} else if (event->flag == RUBY_EVENT_GC_END_SWEEP) {
		is_swept = true;
		RUBY_PROBE(gc__sweep__end);
	} else {
		report(counters, session_now(counters));
	}
}

static void on_ractor(ruby_value point, void *unused)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);

	if (rb_remove_event_hook(on_event) && counters)
		counters_lose(counters, SHM_LOST_PARALLEL_GC, 1);
}

/* Before 3.3, a new Ractor crashes if it triggers a collection while this is hooked. */
static ruby_value watch_for_ractors(ruby_value unused)
{
	if (!ractor_watch) {
		ractor_watch = rb_tracepoint_new(RUBY_FALSE, RUBY_EVENT_CALL, on_ractor, NULL);
		rb_gc_register_mark_object(ractor_watch);
	}
	ruby_enable_on(ractor_watch, rb_obj_method(rb_cRactor, rb_id2sym(rb_intern("new"))));
	return RUBY_FALSE;
}

void ruby_hook_gc(struct counters *counters)
{
	if (ruby_layout.gc_hook_crashes_ractors && ruby_has_ractors()) {
		counters_lose(counters, SHM_LOST_PARALLEL_GC, 1);
		return;
	}
	if (ruby_layout.gc_hook_crashes_ractors &&
	    !ruby_call_unobserved(watch_for_ractors, RUBY_FALSE)) {
		counters_lose(counters, SHM_LOST_HOOK, 1);
		return;
	}
	majors_key = rb_id2sym(rb_intern("major_gc_count"));
	freed_key = rb_id2sym(rb_intern("total_freed_objects"));
	/* The first call allocates, so it must not be made from a GC hook. */
	rb_gc_stat(majors_key);
	ruby_add_hook(on_event, RUBY_EVENT_GC_START | RUBY_EVENT_GC_END_MARK |
					RUBY_EVENT_GC_END_SWEEP | RUBY_EVENT_GC_ENTER |
					RUBY_EVENT_GC_EXIT);
}

void ruby_unhook_gc(void)
{
	if (ractor_watch && rb_tracepoint_enabled_p(ractor_watch) == RUBY_TRUE)
		rb_tracepoint_disable(ractor_watch);
	rb_remove_event_hook(on_event);
}
