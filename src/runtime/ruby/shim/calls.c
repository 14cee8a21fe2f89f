/* Counts Ruby's method calls, block calls and lines. */
#include "runtime/ruby/shim/probes.h"
#include "runtime/ruby/shim/shim.h"

static bool sees_c, is_targeted;

static __attribute__((noinline)) void align(struct counters_thread *thread,
					    const struct ruby_event *event,
					    const struct ruby_frame *frame, u64 now_ns)
{
	struct ruby_chain chain = ruby_chain(thread, event->context, frame, sees_c);

	chain.without_built_ins = is_targeted;
	counters_resync(thread, &chain.chain, now_ns);
}

/* `frame` is the innermost frame that the shadow stack should have. */
static void align_if_needed(struct counters_thread *thread, const struct ruby_event *event,
			    const struct ruby_frame *frame)
{
	frame = ruby_visible_frame(event->context, frame, sees_c);
	if (COUNTERS_UNLIKELY(!frame || counters_top(thread) != ruby_frame_token(frame)))
		align(thread, event, frame, session_now(thread->counters));
}

#define FIRE(probe, thread, symbol, frame)                                                         \
	TRANSECT_FIRE_(probe, 4, SYMBOL_TEXT((thread)->counters, symbol, owner),                   \
		       SYMBOL_TEXT((thread)->counters, symbol, bare_name), file_of(thread, frame), \
		       (int)((frame) ? ruby_line(frame) : 0))

static const char *file_of(struct counters_thread *thread, const struct ruby_frame *frame)
{
	return SYMBOL_TEXT(thread->counters, frame ? ruby_frame_symbol(thread, frame) : 0, file);
}

static bool is_method(const struct ruby_frame *frame)
{
	return (ruby_frame_flags(frame) & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_METHOD ||
	       ruby_frame_flags(frame) & RUBY_FRAME_FLAG_BMETHOD;
}

static void on_entry(struct counters_thread *thread, const struct ruby_event *event)
{
	const struct ruby_frame *frame = event->frame;
	u32 symbol = ruby_frame_symbol(thread, frame);

	if (!counters_symbol_at(thread->counters, symbol)->chosen)
		return;
	if (TRANSECT_ENABLED_(method__entry) && is_method(frame))
		FIRE(method__entry, thread, symbol, frame);
	align_if_needed(thread, event, ruby_caller(frame));
	counters_enter(thread, symbol, ruby_iseq_token(frame), true, session_now(thread->counters));
}

static void on_return(struct counters_thread *thread, const struct ruby_event *event)
{
	const struct ruby_frame *frame = event->frame;
	u64 token = ruby_iseq_token(frame);

	if (COUNTERS_UNLIKELY(counters_top(thread) != token)) {
		if (!counters_symbol_at(thread->counters, ruby_frame_symbol(thread, frame))->chosen)
			return;
		align(thread, event, frame, session_now(thread->counters));
	}
	if (counters_top(thread) == token)
		counters_pop(thread, session_now(thread->counters));
	if (TRANSECT_ENABLED_(method__return) && is_method(frame))
		FIRE(method__return, thread, ruby_frame_symbol(thread, frame), frame);
}

/* A cfunc's frame is pushed after c_call, and mostly popped before c_return. An attr has none. */
static u64 c_token(const struct ruby_event *event)
{
	return ruby_token((const void *)((const char *)event->frame - ruby_layout.frame_size),
			  event->id);
}

static void on_c_entry(struct counters_thread *thread, const struct ruby_event *event)
{
	u32 symbol = ruby_c_symbol(thread, event->owner, event->id);

	if (!ruby_c_is_chosen(thread, event->context, event->frame, symbol))
		return;
	if (TRANSECT_ENABLED_(cmethod__entry)) {
		const struct ruby_frame *caller =
			ruby_visible_frame(event->context, event->frame, false);

		FIRE(cmethod__entry, thread, symbol, caller);
	}
	align_if_needed(thread, event, event->frame);
	counters_enter(thread, symbol, c_token(event), true, session_now(thread->counters));
}

static bool is_on_top(const struct counters_thread *thread, const struct ruby_event *event)
{
	return counters_top(thread) == c_token(event) ||
	       counters_top(thread) == ruby_token(event->frame, event->id);
}

static void on_c_return(struct counters_thread *thread, const struct ruby_event *event)
{
	if (COUNTERS_UNLIKELY(!is_on_top(thread, event))) {
		if (!ruby_c_is_chosen(thread, event->context, event->frame,
				      ruby_c_symbol(thread, event->owner, event->id)))
			return;
		/* If the call returns from another fiber, this ends it. */
		align(thread, event, event->frame, session_now(thread->counters));
	}
	if (is_on_top(thread, event))
		counters_pop(thread, session_now(thread->counters));
	if (TRANSECT_ENABLED_(cmethod__return)) {
		const struct ruby_frame *caller =
			ruby_visible_frame(event->context, event->frame, false);

		FIRE(cmethod__return, thread, ruby_c_symbol(thread, event->owner, event->id),
		     caller);
	}
}

static void on_line(struct counters_thread *thread, const struct ruby_event *event)
{
	struct counters *counters = thread->counters;
	const struct ruby_frame *frame = ruby_visible_frame(event->context, event->frame, false);
	u32 symbol = frame ? ruby_frame_symbol(thread, frame) : 0;

	if (!counters_symbol_at(counters, symbol)->chosen)
		return;
	TRANSECT_LINE(SYMBOL_TEXT(counters, symbol, file), SYMBOL_TEXT(counters, symbol, bare_name),
		      ruby_line(event->frame));
	if (!session_counts(counters, TRACE_LINES))
		return;
	align_if_needed(thread, event, frame);
	if (counters_top(thread))
		counters_line(thread, symbol, ruby_line(event->frame), session_now(counters));
}

static void on_event(ruby_value unused, const struct ruby_event *event)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	struct counters_thread *thread = counters ? ruby_thread(counters, event) : NULL;

	if (!thread)
		return;
	ruby_check_stack(event);
	/* A method from define_method fires both method and block events. Count the latter. */
	if (event->flag & (RUBY_EVENT_CALL | RUBY_EVENT_RETURN) &&
	    (ruby_frame_flags(event->frame) & RUBY_FRAME_KIND_MASK) != RUBY_FRAME_METHOD)
		return;
	if (event->flag & (RUBY_EVENT_CALL | RUBY_EVENT_BLOCK_CALL))
		on_entry(thread, event);
	else if (event->flag & (RUBY_EVENT_RETURN | RUBY_EVENT_BLOCK_RETURN))
		on_return(thread, event);
	else if (event->flag & RUBY_EVENT_LINE)
		on_line(thread, event);
	else if (event->flag & RUBY_EVENT_C_CALL)
		(event->id ? on_c_entry : on_entry)(thread, event);
	else
		(event->id ? on_c_return : on_return)(thread, event);
}

/* No event ends <main>, which would be given the time that Ruby takes to shut down. */
static void on_program_end(ruby_value unused)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	struct counters_thread *thread = counters && session_local.key
						 ? counters_find_thread(counters, session_local.key)
						 : NULL;

	while (thread && counters_top(thread))
		counters_pop(thread, session_now(counters));
}

void ruby_hook_calls(struct counters *counters)
{
	static bool awaits_exit;

	if (!awaits_exit)
		rb_set_end_proc(on_program_end, RUBY_FALSE);
	awaits_exit = true;
	is_targeted = ruby_is_targeted(counters);
	/* A targeted hook gets no events from methods in C. */
	sees_c = !is_targeted && session_hooks(counters, TRACE_CALLS | TRACE_FLOW);

	u32 events = RUBY_EVENT_CALL | RUBY_EVENT_RETURN | RUBY_EVENT_BLOCK_CALL |
		     RUBY_EVENT_BLOCK_RETURN |
		     (sees_c ? RUBY_EVENT_C_CALL | RUBY_EVENT_C_RETURN : 0) |
		     (session_hooks(counters, TRACE_LINES) ? RUBY_EVENT_LINE : 0);

	if (is_targeted)
		ruby_hook_selection(counters, on_event, events);
	else
		ruby_add_hook(on_event, events);
}

void ruby_unhook_calls(void)
{
	ruby_unhook_selection();
	rb_remove_event_hook(on_event);
}
