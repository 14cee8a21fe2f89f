/*
 * Traces calls and lines up to 3.11, by each thread's profile and trace functions.
 *
 * A new thread has neither, and there is no event for it. But before it runs any Python it stores
 * its thread state by pthread_setspecific(), whether Python or C started it. That call is hooked.
 */
#include <pthread.h>

#include "runtime/python/shim/shim.h"
#include "shim/linking/redirect.h"

/* In a Py_tss_t. */
#define KEY_OFFSET 4

static bool is_hooked, wants_lines, is_setting;
static py_tracer on_profile, on_trace;

static py_tracer *own_function(bool is_profile)
{
	return is_profile ? on_profile : on_trace;
}

bool python_is_own_profile_function(py_tracer *function)
{
	return function == on_profile;
}

static bool set_slot(struct py_thread *thread, bool is_profile, py_tracer *tracer)
{
	is_setting = true;

	bool set = (is_profile ? _PyEval_SetProfile : _PyEval_SetTrace)(thread, tracer, NULL) == 0;

	is_setting = false;
	if (!set)
		PyErr_Clear();
	return set;
}

static void count_lost_slot(bool is_profile)
{
	session_lose(is_profile ? SHM_LOST_PROFILE_SLOT : SHM_LOST_TRACE_SLOT);
}

/* The thread state with the next id above `id`. Any may be freed while a slot is being set. */
static struct py_thread *thread_after(u64 id)
{
	u16 cframe = python.version.layout.thread.cframe;
	struct py_thread *found = NULL;

	for (struct py_thread *thread = PyInterpreterState_ThreadHead(python.interpreter); thread;
	     thread = PyThreadState_Next(thread)) {
		/* 3.11 lists a state before it has filled it in. */
		if (cframe && !python_field(thread, cframe))
			continue;
		if (PyThreadState_GetID(thread) <= id)
			break;
		found = thread;
	}
	return found;
}

/* While hooked, fills each free slot. Otherwise, clears each slot that has the shim's function. */
static void update_slots(bool is_first)
{
	for (int is_profile = !wants_lines; is_profile < 2; is_profile++) {
		u64 id = 0;

		for (struct py_thread *thread; (thread = thread_after(id));) {
			py_tracer *own = own_function(is_profile);
			bool is_ours = *python_slot(thread, is_profile) == own;

			id = PyThreadState_GetID(thread);
			if (!is_hooked && is_ours)
				set_slot(thread, is_profile, NULL);
			if (!is_hooked || is_ours)
				continue;
			if (python_slot_is_free(thread, is_profile))
				is_ours = set_slot(thread, is_profile, own);
			if (!is_ours && is_first)
				count_lost_slot(is_profile);
		}
	}
}

static void refill_slots(void)
{
	if (is_hooked)
		update_slots(false);
}

static struct counters *begin_event(void)
{
	/* An audit hook of the program's may let other threads run, so this comes first. */
	if (COUNTERS_UNLIKELY(python_has_jobs))
		python_run_jobs();
	return session_counters(HOOK_SAFE);
}

static int on_profile(struct py_object *self, struct py_object *frame_object, int what,
		      struct py_object *argument)
{
	struct py_thread *thread = python.current_thread();
	void *frame = python_innermost_frame(thread);

	/* A new thread may have been given this function while the hooks were being removed. */
	if (COUNTERS_UNLIKELY(what == PY_TRACE_CALL && frame && !python_caller(frame))) {
		if (!is_hooked)
			set_slot(thread, true, NULL);
		else if (wants_lines && python_slot_is_free(thread, false))
			set_slot(thread, false, on_trace);
	}

	struct counters *counters = begin_event();

	if (!counters || !frame)
		return 0;
	if (what == PY_TRACE_CALL)
		python_on_entry(counters, frame);
	else if (what == PY_TRACE_RETURN)
		python_on_return(counters, frame);
	else if (what == PY_TRACE_C_CALL)
		python_on_call(counters, frame, argument);
	else
		python_on_call_return(counters, frame);
	return 0;
}

static int on_trace(struct py_object *self, struct py_object *frame_object, int what,
		    struct py_object *argument)
{
	struct counters *counters = what == PY_TRACE_LINE ? begin_event() : NULL;

	if (counters)
		python_on_line(counters, python_innermost_frame(python.current_thread()),
			       PyFrame_GetLineNumber(frame_object));
	return 0;
}

void python_forward_event(bool is_profile, struct py_object *frame, int what,
			  struct py_object *argument)
{
	if (*python_slot(python.current_thread(), is_profile) == own_function(is_profile))
		own_function(is_profile)(NULL, frame, what, argument);
}

/* The thread does not hold the GIL, so it cannot call _PyEval_SetProfile(). */
static u64 on_set_specific(const struct trampoline_call *call)
{
	const pthread_key_t *own_key =
		(void *)(_PyRuntime + python.version.layout.runtime.thread_key + KEY_OFFSET);
	pthread_key_t key = call->arguments[0];
	struct py_thread *thread = (void *)call->arguments[1];

	if (is_hooked && key == *own_key && python_is_traced(thread) &&
	    !*python_slot(thread, true)) {
		*python_slot(thread, true) = on_profile;
		python_enable_tracing(thread);
	}
	return trampoline_forward(call);
}

/* The program may take the slot. The shim reinstalls its function once the slot is free. */
void python_on_set_hook(bool is_profile)
{
	if (!is_hooked || is_setting)
		return;
	if (*python_slot(python.current_thread(), is_profile) == own_function(is_profile))
		count_lost_slot(is_profile);
	python_defer(refill_slots);
}

static struct redirection_set key_setter = { (const struct redirection[]){
	{ "pthread_setspecific", on_set_specific }, { 0 } } };

void python_hook_threads(struct counters *counters)
{
	python_add_audit_hook();
	python_hook_profile_setters();
	is_hooked = true;
	wants_lines = session_hooks(counters, TRACE_LINES);
	if (!redirect_begin(&key_setter, Py_GetVersion()).hooked)
		counters_lose(counters, SHM_LOST_HOOK, 1);
	update_slots(true);
}

void python_unhook_threads(void)
{
	if (!is_hooked)
		return;
	is_hooked = false;
	redirect_end(&key_setter);
	update_slots(false);
	python_recount_tracers();
	python_unhook_profile_setters();
	python_remove_audit_hook();
}
