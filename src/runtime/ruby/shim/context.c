/* The running thread's execution context: its machine stack, hidden calls and postponed jobs. */
#include "runtime/ruby/shim/shim.h"

#define DATA_POINTER 32
#define THREAD_RACTOR 24
#define RACTOR_HOOKS_RUNNING 28
/* The interrupt mask is the upper half of `interrupts`. */
#define CONTEXT_INTERRUPT_MASK (offsetof(struct ruby_execution_context, interrupts) + sizeof(u32))
#define CONTEXT_WORDS 32

struct ruby_context_offsets ruby_context_offsets;
bool ruby_call_is_unobserved;

static u32 pending_jobs;

const struct ruby_execution_context *ruby_current_context(void)
{
	return (const void *)ruby_word(ruby_word(rb_thread_current(), DATA_POINTER),
				       ruby_layout.thread_context);
}

u64 ruby_ractor_of(const struct ruby_execution_context *context)
{
	return ruby_word(context->thread, THREAD_RACTOR);
}

bool ruby_is_in_any_hook(void)
{
	return *(const u32 *)(ruby_ractor_of(ruby_current_context()) + RACTOR_HOOKS_RUNNING);
}

/* Returns the offset of the word with this value, or 0. */
static u16 find_word(const struct ruby_execution_context *context, u64 value)
{
	for (size_t index = sizeof(*context) / sizeof(u64); index < CONTEXT_WORDS; index++)
		if (((const u64 *)context)[index] == value)
			return index * sizeof(u64);
	return 0;
}

/* Every series has moved these fields, so they are found by values that the public API sets. */
void ruby_find_context_offsets(void)
{
	if (ruby_context_offsets.error)
		return;

	const struct ruby_execution_context *context = ruby_current_context();
	ruby_value earlier = rb_errinfo(), marker = rb_obj_alloc(rb_eException), *stack_end;
	size_t stack_words = ruby_stack_length(&stack_end);
	u16 stack_start = find_word(context, (u64)(stack_end + stack_words));

	if (stack_start && ruby_word((u64)context, stack_start + sizeof(u64)) == (u64)stack_end)
		ruby_context_offsets.machine_stack = stack_start;
	/* During a throw it is an internal object, which rb_set_errinfo() could not put back. */
	if (earlier == ruby_nil()) {
		rb_set_errinfo(marker);
		ruby_context_offsets.error = find_word(context, marker);
		rb_set_errinfo(earlier);
	}
}

bool ruby_call_unobserved(ruby_value (*function)(ruby_value), ruby_value argument)
{
	static const u64 no_event[16];
	u64 context = (u64)ruby_current_context(), unused[2] = { 0 };
	u32 *mask = (u32 *)(context + CONTEXT_INTERRUPT_MASK), saved_mask = *mask;
	/* trace_arg, which suppresses hooks while it is set, and then errinfo. */
	u64 *state = ruby_context_offsets.error ? (u64 *)(context + ruby_context_offsets.error) - 1
						: unused;
	bool was_unobserved = ruby_call_is_unobserved;
	int failure = 0;

	/* Otherwise rb_protect() would swallow a Timeout or Thread#kill meant for the program. */
	*mask = ~0U;

	bool gc_was_off = rb_gc_disable() == RUBY_TRUE;
	u64 saved_event = state[0], saved_error = state[1];

	state[0] = saved_event ?: (u64)no_event;
	ruby_call_is_unobserved = true;
	rb_protect(function, argument, &failure);
	ruby_call_is_unobserved = was_unobserved;
	state[0] = saved_event;
	state[1] = saved_error;
	if (!gc_was_off)
		rb_gc_enable();
	*mask = saved_mask;
	return !failure;
}

/*
 * An overflow inside a hook skips Ruby's clean-up after it, which silences all hooks of that thread
 * permanently, the program's too. A hook is the deepest call of a recursion, so it raises the error
 * itself, a little early, as Ruby does where it checks the stack.
 */
void ruby_overflow(const struct ruby_event *event)
{
	if (event->flag & (RUBY_EVENT_CALL | RUBY_EVENT_BLOCK_CALL | RUBY_EVENT_C_CALL))
		rb_raise(rb_eSysStackError, "stack level too deep");
}

static void run_jobs(void *unused)
{
	u32 jobs = __atomic_exchange_n(&pending_jobs, 0, __ATOMIC_ACQ_REL);

	if (jobs)
		ruby_run_jobs(jobs);
}

/* From 3.3 each job function takes one of 32 slots permanently, so all jobs share one. */
void ruby_postpone(enum ruby_job job)
{
	if (!ruby_is_running())
		return;
	__atomic_fetch_or(&pending_jobs, job, __ATOMIC_ACQ_REL);
	rb_postponed_job_register_one(0, run_jobs, NULL);
}
