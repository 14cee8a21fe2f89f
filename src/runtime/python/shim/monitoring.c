/* Traces calls and lines from 3.12, by sys.monitoring. Untraced code runs at full speed. */
#include "runtime/python/shim/shim.h"

static struct py_object *monitoring, *disable;
static unsigned int hooked_kinds;

/* NULL for an event that an extension has fired for code of its own, which has no frame. */
static void *frame_of(struct py_object *const *arguments, long count)
{
	void *frame = python_innermost_frame(python.current_thread());

	return frame && count > 0 && python_code(frame) == arguments[0] ? frame : NULL;
}

/* Returns None, which is immortal and needs no reference, or sys.monitoring.DISABLE. */
static struct py_object *none_or_disable(bool is_wanted)
{
	if (is_wanted)
		return &_Py_NoneStruct;
	python_tool_has_disabled();
	Py_IncRef(disable);
	return disable;
}

static struct py_object *on_entry(struct py_object *self, struct py_object *const *arguments,
				  long count)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	void *frame = frame_of(arguments, count);

	return none_or_disable(!counters || !frame || python_on_entry(counters, frame));
}

static struct py_object *on_return(struct py_object *self, struct py_object *const *arguments,
				   long count)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	void *frame = frame_of(arguments, count);

	return none_or_disable(!counters || !frame || python_on_return(counters, frame));
}

/* The events of exceptions cannot be disabled. */
static struct py_object *on_throw(struct py_object *self, struct py_object *const *arguments,
				  long count)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);
	void *frame = frame_of(arguments, count);

	if (counters && frame)
		python_on_entry(counters, frame);
	return none_or_disable(true);
}

static struct py_object *on_unwind(struct py_object *self, struct py_object *const *arguments,
				   long count)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);
	void *frame = frame_of(arguments, count);

	if (counters && frame)
		python_on_return(counters, frame);
	return none_or_disable(true);
}

static struct py_object *on_line(struct py_object *self, struct py_object *const *arguments,
				 long count)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	void *frame = frame_of(arguments, count);

	return none_or_disable(!counters || !frame || count < 2 ||
			       python_on_line(counters, frame, PyLong_AsLong(arguments[1])));
}

static struct py_object *on_call(struct py_object *self, struct py_object *const *arguments,
				 long count)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	void *frame = frame_of(arguments, count);

	return none_or_disable(!counters || !frame || count < 3 ||
			       python_on_call(counters, frame, arguments[2]));
}

static struct py_object *on_call_return(struct py_object *self, struct py_object *const *arguments,
					long count)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);
	void *frame = frame_of(arguments, count);

	if (counters && frame)
		python_on_call_return(counters, frame);
	return none_or_disable(true);
}

#define EVENT(name, function, kinds)                                                               \
	{                                                                                          \
		{ name, function, PY_METHOD_FAST_CALL }, kinds                                     \
	}

static struct {
	struct py_method method; /* named after the event */
	unsigned int kinds; /* that need it */
	long bit;
} events[] = {
	EVENT("PY_START", on_entry, TRACE_STACK_KINDS),
	EVENT("PY_RESUME", on_entry, TRACE_STACK_KINDS),
	EVENT("PY_THROW", on_throw, TRACE_STACK_KINDS),
	EVENT("PY_RETURN", on_return, TRACE_STACK_KINDS),
	EVENT("PY_YIELD", on_return, TRACE_STACK_KINDS),
	EVENT("PY_UNWIND", on_unwind, TRACE_STACK_KINDS),
	EVENT("LINE", on_line, TRACE_LINES),
	EVENT("CALL", on_call, TRACE_CALLS | TRACE_FLOW),
	EVENT("C_RETURN", on_call_return, TRACE_CALLS | TRACE_FLOW),
	EVENT("C_RAISE", on_call_return, TRACE_CALLS | TRACE_FLOW),
};

static bool look_up(void)
{
	struct py_object *module = PySys_GetObject("monitoring");
	struct py_object *bits = module ? PyObject_GetAttrString(module, "events") : NULL;
	bool found = bits;

	for (size_t index = 0; found && index < SHIM_COUNT(events); index++) {
		struct py_object *bit = PyObject_GetAttrString(bits, events[index].method.name);

		events[index].bit = bit ? PyLong_AsLong(bit) : 0;
		found = python_discard_result(bit);
	}
	disable = found ? PyObject_GetAttrString(module, "DISABLE") : NULL;
	if (!python_discard_result(bits) || !disable)
		return false;
	Py_IncRef(monitoring = module);
	return true;
}

/* Steals the reference to `callback`, which is NULL after a failure. */
static bool set_callback(int id, long bit, struct py_object *callback)
{
	return python_discard_result(callback ? PyObject_CallMethod(monitoring, "register_callback",
								    "ilN", id, bit, callback)
					      : NULL);
}

static void start(int id)
{
	bool works = true;
	long wanted = 0;

	for (size_t index = 0; index < SHIM_COUNT(events); index++) {
		if (!(events[index].kinds & hooked_kinds))
			continue;
		works &= set_callback(id, events[index].bit,
				      PyCFunction_NewEx(&events[index].method, NULL, NULL));
		wanted |= events[index].bit;
	}
	if (works)
		works = python_discard_result(
			PyObject_CallMethod(monitoring, "set_events", "il", id, wanted));
	if (!works)
		session_lose(SHM_LOST_HOOK);
}

static void stop(int id)
{
	python_discard_result(PyObject_CallMethod(monitoring, "set_events", "ii", id, 0));
	for (size_t index = 0; index < SHIM_COUNT(events); index++)
		if (events[index].kinds & hooked_kinds)
			set_callback(id, events[index].bit, &_Py_NoneStruct);
}

void python_hook_monitoring(struct counters *counters)
{
	static struct python_tool tool = { .start = start, .stop = stop };

	if (!monitoring && !look_up()) {
		PyErr_Clear();
		counters_lose(counters, SHM_LOST_HOOK, 1);
		return;
	}
	hooked_kinds = counters->settings->hooked;
	tool.monitors_calls = session_hooks(counters, TRACE_CALLS | TRACE_FLOW);
	if (tool.monitors_calls)
		python_hook_profile_setters();
	python_acquire_tool_id(monitoring, &tool);
}

void python_report_missed_entry(void)
{
	struct counters *counters = hooked_kinds ? session_counters(HOOK_UNSAFE) : NULL;
	void *frame = python_innermost_frame(python.current_thread());

	/* RESUME runs pending calls after the point at which it would have fired the event. */
	if (counters && python_is_at_start(frame))
		python_on_entry(counters, frame);
}

void python_unhook_monitoring(void)
{
	python_release_tool_id();
	python_unhook_profile_setters();
	hooked_kinds = 0;
}
