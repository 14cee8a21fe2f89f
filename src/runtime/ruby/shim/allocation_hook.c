/*
 * The NEWOBJ and FREEOBJ hooks, which `trace --objects` and `alloc --objects` share.
 *
 * Up to Ruby 3.4, any hook for new objects makes every allocation take the VM lock. If the machine
 * stack overflows there, rb_ec_vm_lock_rec_release() spins forever: it releases the lock by a macro
 * that does nothing while there is one Ractor. In every version, an overflow inside a hook also
 * leaves trace_arg set, which silences all of that thread's hooks. Allocation is the deepest call
 * of most recursions, so that is where they overflow.
 *
 * So the hook for new objects is removed while a stack is nearly full. A postponed job restores it:
 * at once if the stack has shrunk by then, or else after a collection.
 */
#include "runtime/ruby/shim/shim.h"

void ruby_hook_allocations(struct ruby_allocation_hook *hook)
{
	hook->is_on = true;
	hook->is_paused = false;
	ruby_add_hook(hook->on_freed, RUBY_EVENT_FREE_OBJECT);
	ruby_add_hook(hook->on_new, RUBY_EVENT_NEW_OBJECT);
}

void ruby_unhook_allocations(struct ruby_allocation_hook *hook)
{
	if (!hook->is_on)
		return;
	hook->is_on = hook->is_paused = false;
	rb_remove_event_hook(hook->on_new);
	rb_remove_event_hook(hook->on_freed);
}

void ruby_pause_allocations(struct ruby_allocation_hook *hook)
{
	hook->is_paused = true;
	hook->lose(SHM_LOST_DEEP_OBJECTS);
	hook->requested_at_gc = rb_gc_count();
	rb_remove_event_hook(hook->on_new);
	ruby_postpone(JOB_RESUME_ALLOCATIONS);
}

void ruby_request_resume(struct ruby_allocation_hook *hook)
{
	if (hook->requested_at_gc == rb_gc_count())
		return;
	hook->requested_at_gc = rb_gc_count();
	ruby_postpone(JOB_RESUME_ALLOCATIONS);
}

void ruby_resume_allocations(struct ruby_allocation_hook *hook)
{
	if (!hook->is_paused ||
	    ruby_stack_room(ruby_current_context()) < 2 * ALLOCATION_STACK_BYTES)
		return;
	if (ruby_has_ractors()) {
		hook->lose(SHM_LOST_PARALLEL_OBJECTS);
		ruby_unhook_allocations(hook);
		return;
	}
	hook->is_paused = false;
	ruby_add_hook(hook->on_new, RUBY_EVENT_NEW_OBJECT);
	ruby_restart_jit();
}
