/*
 * Brings YJIT back to full speed after a change of hooks.
 *
 * Enabling a TracePoint drops all compiled code, and what is compiled meanwhile has exits where the
 * hooks were. Dropped code is not freed, and YJIT stops compiling once its memory is full.
 */
#include "runtime/ruby/shim/shim.h"

#define PROBE_CALLS 3

/* RubyVM::YJIT, or false if it is not on. */
static ruby_value enabled_yjit(void)
{
	ruby_value vm = rb_const_get(rb_cObject, rb_intern("RubyVM")), name = rb_intern("YJIT");
	ruby_value yjit = rb_const_defined_at(vm, name) ? rb_const_get(vm, name) : RUBY_FALSE;

	return yjit && ruby_send(yjit, "enabled?") == RUBY_TRUE ? yjit : RUBY_FALSE;
}

/* The offset of total_calls, which follows jit_func, in an iseq's body. 0 from 3.3. */
static size_t call_count_offset(void)
{
	return ruby_series() == 301 ? 288 : ruby_series() == 302 ? 296 : 0;
}

static u64 *call_count(u64 iseq)
{
	return (u64 *)(ruby_word(iseq, RUBY_ISEQ_BODY) + call_count_offset());
}

/* The offset depends on how Ruby was configured, so it is tested on a new iseq. */
static bool call_count_is_known(void)
{
	u64 iseq = rb_iseqw_to_iseq(ruby_compile(rb_str_new_cstr("nil")));

	for (u64 calls = 0; calls < PROBE_CALLS; calls++) {
		if (*call_count(iseq) != calls)
			return false;
		rb_iseq_eval(iseq);
	}
	return true;
}

static void restart_count(ruby_value object)
{
	if (ruby_is_iseq(object) && !call_count(object)[-1])
		*call_count(object) = 0;
}

/* Before 3.3, code is compiled only at the call that makes its count reach the threshold. */
static ruby_value restart(ruby_value unused)
{
	if (enabled_yjit() && call_count_is_known())
		ruby_each_object(restart_count);
	return RUBY_FALSE;
}

void ruby_restart_jit(void)
{
	if (call_count_offset())
		ruby_call_unobserved(restart, RUBY_FALSE);
}

static void ignore_event(ruby_value unused, const struct ruby_event *event)
{
}

static ruby_value drop_code(ruby_value unused)
{
	ruby_value yjit = enabled_yjit();

	if (yjit && ruby_series() > 301) {
		ruby_send(yjit, "code_gc");
	} else if (yjit) {
		/* 3.1 cannot free code, but drops it for a hook of any kind. */
		ruby_add_hook(ignore_event, RUBY_EVENT_THREAD_END);
		rb_remove_event_hook(ignore_event);
	}
	return RUBY_FALSE;
}

void ruby_discard_jit_code(void)
{
	ruby_call_unobserved(drop_code, RUBY_FALSE);
	ruby_restart_jit();
}

bool ruby_suspend_jit_invalidation(void)
{
	if (ruby_series() < 303 || !&rb_yjit_enabled_p || !rb_yjit_enabled_p || ruby_has_ractors())
		return false;
	rb_yjit_enabled_p = false;
	return true;
}

void ruby_resume_jit_invalidation(void)
{
	rb_yjit_enabled_p = true;
}
