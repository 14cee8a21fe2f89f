/*
 * CPython reports the return of a C function if any hook saw its call. So while the shim sees
 * calls, a profiler that the program enables would first get the return from the function that
 * enabled it. That breaks those that keep a stack, such as the module `profile`. A one-shot filter
 * drops it.
 */
#include "runtime/python/shim/shim.h"

/* sys.setprofile() and its variants, which all put CPython's profile_trampoline in the slot. */

static py_tracer *trampoline;
static py_unary *real_setprofile, *real__setprofileallthreads;
static py_unary on_setprofile, on__setprofileallthreads;

static struct python_interception setters[] = {
	PYTHON_INTERCEPTION(setprofile, PY_METHOD_ONE_ARGUMENT),
	PYTHON_INTERCEPTION(_setprofileallthreads, PY_METHOD_ONE_ARGUMENT),
	{ 0 },
};

static int filter_profile(struct py_object *self, struct py_object *frame, int what,
			  struct py_object *argument)
{
	*python_slot(python.current_thread(), true) = trampoline;
	if (what == PY_TRACE_C_RETURN && python_is_intercepted_by(argument, setters))
		return 0;
	return trampoline(self, frame, what, argument);
}

static struct py_object *set_profile(py_unary *real, struct py_object *module,
				     struct py_object *function)
{
	struct py_thread *thread = python.current_thread();
	py_tracer **slot = python_slot(thread, true);
	bool program_saw_call = *slot && !python_is_own_profile_function(*slot);
	struct py_object *result = real(module, function);

	if (result && function != &_Py_NoneStruct && !program_saw_call && *slot &&
	    (!trampoline || *slot == trampoline) && python_is_traced(thread)) {
		trampoline = *slot;
		*slot = filter_profile;
	}
	return result;
}

static struct py_object *on_setprofile(struct py_object *module, struct py_object *function)
{
	return set_profile(real_setprofile, module, function);
}

static struct py_object *on__setprofileallthreads(struct py_object *module,
						  struct py_object *function)
{
	return set_profile(real__setprofileallthreads, module, function);
}

void python_hook_profile_setters(void)
{
	python_intercept(python_module("sys"), setters);
}

void python_unhook_profile_setters(void)
{
	python_end_interceptions(setters);
}

/* sys.monitoring. The filter stands in for one tool's callback, which is its `self`. */

static struct {
	struct py_object *function, *monitoring;
	struct py_thread *thread;
	const struct python_interception *setters;
	int id;
} filter;

static struct py_object *swap_callback(struct py_object *monitoring, int id,
				       struct py_object *callback)
{
	struct py_object *events = PyObject_GetAttrString(monitoring, "events");
	struct py_object *event = events ? PyObject_GetAttrString(events, "C_RETURN") : NULL;

	python_discard_result(events);
	return event ? PyObject_CallMethod(monitoring, "register_callback", "iNO", id, event,
					   callback)
		     : NULL;
}

void python_end_return_filter(void)
{
	struct py_object *function = __atomic_exchange_n(&filter.function, NULL, __ATOMIC_ACQ_REL);

	if (!function)
		return;
	python_discard_result(swap_callback(filter.monitoring, filter.id,
					    ((struct py_built_in *)python_body(function))->self));
	Py_DecRef(function);
}

static struct py_object *filter_return(struct py_object *callback,
				       struct py_object *const *arguments, long count)
{
	bool is_first = python.current_thread() == filter.thread;
	bool is_stray =
		is_first && count > 2 && python_is_intercepted_by(arguments[2], filter.setters);

	Py_IncRef(callback);
	if (is_first)
		python_end_return_filter();

	struct py_object *result =
		is_stray ? &_Py_NoneStruct : PyObject_Vectorcall(callback, arguments, count, NULL);

	Py_DecRef(callback);
	return result;
}

void python_filter_next_return(struct py_object *monitoring, int id,
			       const struct python_interception *event_setters)
{
	static struct py_method method = { "transect", filter_return, PY_METHOD_FAST_CALL };
	struct py_object *callback = swap_callback(monitoring, id, &_Py_NoneStruct);

	if (callback && callback != &_Py_NoneStruct) {
		struct py_object *function = PyCFunction_NewEx(&method, callback, NULL);

		PyErr_Clear();
		python_discard_result(swap_callback(monitoring, id, function ?: callback));
		filter.monitoring = monitoring;
		filter.thread = python.current_thread();
		filter.setters = event_setters;
		filter.id = id;
		__atomic_store_n(&filter.function, function, __ATOMIC_RELEASE);
	}
	python_discard_result(callback);
}
