/*
 * Takes a sys.monitoring tool id, unseen. The program can still use every id: the functions that
 * take one are intercepted, so that the shim's looks free, and the shim moves to another id when
 * the program asks for its own.
 */
#include "runtime/python/shim/shim.h"

/* First those that are meant for no debugger, coverage tool, profiler or optimiser. */
static const int preferred_ids[] = { 4, 3, 5, 2, 1, 0 };

static struct py_object *monitoring;
static const struct python_tool *tool;
static int own_id = -1;
static bool own_tool_monitors_calls;
static unsigned int ids_with_disabled; /* a bit for each id under which DISABLE was returned */
static struct py_thread *mover; /* the thread that is changing id; it is not intercepted */

void python_tool_has_disabled(void)
{
	int id = own_id;

	if (id >= 0 && !(ids_with_disabled & 1U << id))
		ids_with_disabled |= 1U << id;
}

static bool is_unused(int id)
{
	struct py_object *name = PyObject_CallMethod(monitoring, "get_tool", "i", id);
	struct py_object *events =
		name ? PyObject_CallMethod(monitoring, "get_events", "i", id) : NULL;
	/* Before 3.14, a tool that has freed its id still gets its events. */
	bool unused = name == &_Py_NoneStruct && events && PyLong_AsLong(events) == 0;

	python_discard_result(name);
	python_discard_result(events);
	return unused;
}

/* This also re-enables the events that other tools disabled, so it is avoided while any exist. */
static void restart_events(void)
{
	if (python_discard_result(PyObject_CallMethod(monitoring, "restart_events", NULL)))
		ids_with_disabled = 0;
}

static int find_id(unsigned int excluded)
{
	for (size_t index = 0; index < SHIM_COUNT(preferred_ids); index++)
		if (!(excluded & 1U << preferred_ids[index]) && is_unused(preferred_ids[index]))
			return preferred_ids[index];
	return -1;
}

/* Returns false if no id is free. */
static bool take_id(unsigned int excluded)
{
	int id = find_id(excluded | ids_with_disabled);

	if (id < 0 && (id = find_id(excluded)) >= 0)
		restart_events();
	if (id < 0 || !python_discard_result(
			      PyObject_CallMethod(monitoring, "use_tool_id", "is", id, "transect")))
		return false;
	own_id = id;
	tool->start(id);
	return true;
}

static void free_id(void)
{
	if (own_id < 0)
		return;
	tool->stop(own_id);
	python_discard_result(PyObject_CallMethod(monitoring, "free_tool_id", "i", own_id));
	own_id = -1;
}

static bool begin_move(void)
{
	struct py_thread *none = NULL;

	return __atomic_compare_exchange_n(&mover, &none, python.current_thread(), false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static void end_move(void)
{
	__atomic_store_n(&mover, NULL, __ATOMIC_RELEASE);
}

/* -1 unless the program names a valid id, in the interpreter that is traced. */
static int id_asked_for(struct py_object *argument)
{
	struct py_thread *thread = python.current_thread();

	if (!tool || thread == mover || !python_is_traced(thread) || !argument ||
	    !(python_as_type(python_type_of(argument))->flags & PY_TYPE_IS_INT))
		return -1;

	long id = PyLong_AsLong(argument);

	PyErr_Clear();
	return id >= 0 && id < (long)SHIM_COUNT(preferred_ids) ? (int)id : -1;
}

static bool is_own_id(struct py_object *argument)
{
	int id = id_asked_for(argument);

	return id >= 0 && id == own_id;
}

/* The program must not find the filter in place of its callback. */
static void end_filter(struct py_object *argument)
{
	if (id_asked_for(argument) >= 0 && begin_move()) {
		python_end_return_filter();
		end_move();
	}
}

static void vacate_id(struct py_object *const *arguments, long count)
{
	struct py_object *argument = count > 0 ? arguments[0] : NULL;
	int id = id_asked_for(argument);

	end_filter(argument);
	if (id < 0 || (id != own_id && !(ids_with_disabled & 1U << id)) || !begin_move())
		return;
	if (id == own_id) {
		free_id();
		if (!take_id(1U << id))
			session_lose(SHM_LOST_TOOL_SLOT);
	}
	if (ids_with_disabled & 1U << id)
		restart_events();
	end_move();
}

static py_unary *real_get_tool, *real_get_events, *real__all_events, *real_free_tool_id,
	*real_clear_tool_id;
static py_fast *real_use_tool_id, *real_register_callback, *real_set_events, *real_set_local_events;
static py_fast on_set_events, on_set_local_events;

static struct python_interception event_setters[] = {
	PYTHON_INTERCEPTION(set_events, PY_METHOD_FAST_CALL),
	PYTHON_INTERCEPTION(set_local_events, PY_METHOD_FAST_CALL),
	{ 0 },
};

static struct py_object *on_get_tool(struct py_object *module, struct py_object *id)
{
	return is_own_id(id) ? &_Py_NoneStruct : real_get_tool(module, id);
}

static struct py_object *on_get_events(struct py_object *module, struct py_object *id)
{
	return is_own_id(id) ? PyLong_FromLong(0) : real_get_events(module, id);
}

/* _all_events() returns a mask of tool ids for each event. */
static struct py_object *on__all_events(struct py_object *module, struct py_object *unused)
{
	struct py_object *all = real__all_events(module, unused), *name, *ids;
	int id = own_id;

	if (!all || id < 0 || !python_is_traced(python.current_thread()))
		return all;

	struct py_object *others = PyDict_New();

	for (long position = 0; others && PyDict_Next(all, &position, &name, &ids);) {
		long rest = PyLong_AsLong(ids) & ~(1L << id);

		if (rest)
			python_discard_result(
				PyObject_CallMethod(others, "setdefault", "Ol", name, rest));
	}
	Py_DecRef(all);
	return others;
}

static struct py_object *on_clear_tool_id(struct py_object *module, struct py_object *id)
{
	end_filter(id);
	return is_own_id(id) ? &_Py_NoneStruct : real_clear_tool_id(module, id);
}

static struct py_object *on_free_tool_id(struct py_object *module, struct py_object *id)
{
	end_filter(id);

	struct py_object *result = is_own_id(id) ? &_Py_NoneStruct : real_free_tool_id(module, id);

	if (result && own_id < 0 && id_asked_for(id) >= 0 && begin_move()) {
		take_id(0);
		end_move();
	}
	return result;
}

static struct py_object *on_use_tool_id(struct py_object *module,
					struct py_object *const *arguments, long count)
{
	vacate_id(arguments, count);
	return real_use_tool_id(module, arguments, count);
}

static struct py_object *on_register_callback(struct py_object *module,
					      struct py_object *const *arguments, long count)
{
	vacate_id(arguments, count);
	return real_register_callback(module, arguments, count);
}

/* Whether a tool gets CALL events for the running code. */
static bool monitors_calls(int id)
{
	void *frame = python_innermost_frame(python.current_thread());
	struct py_object *global = PyObject_CallMethod(monitoring, "get_events", "i", id);
	struct py_object *local = global && frame
					  ? PyObject_CallMethod(monitoring, "get_local_events",
								"iO", id, python_code(frame))
					  : NULL;
	bool monitors = local && (PyLong_AsLong(global) | PyLong_AsLong(local)) & PY_EVENT_CALL;

	python_discard_result(global);
	python_discard_result(local);
	return monitors;
}

static struct py_object *set_events(py_fast *real, struct py_object *module,
				    struct py_object *const *arguments, long count)
{
	int id = id_asked_for(count > 0 ? arguments[0] : NULL);
	bool only_shim_saw_call =
		id >= 0 && own_id >= 0 && own_tool_monitors_calls && !monitors_calls(id);

	vacate_id(arguments, count);

	struct py_object *result = real(module, arguments, count);

	if (result && only_shim_saw_call && monitors_calls(id) && begin_move()) {
		python_filter_next_return(monitoring, id, event_setters);
		end_move();
	}
	return result;
}

static struct py_object *on_set_events(struct py_object *module, struct py_object *const *arguments,
				       long count)
{
	return set_events(real_set_events, module, arguments, count);
}

static struct py_object *on_set_local_events(struct py_object *module,
					     struct py_object *const *arguments, long count)
{
	return set_events(real_set_local_events, module, arguments, count);
}

static struct python_interception interceptions[] = {
	PYTHON_INTERCEPTION(get_tool, PY_METHOD_ONE_ARGUMENT),
	PYTHON_INTERCEPTION(get_events, PY_METHOD_ONE_ARGUMENT),
	PYTHON_INTERCEPTION(_all_events, PY_METHOD_NO_ARGUMENTS),
	PYTHON_INTERCEPTION(clear_tool_id, PY_METHOD_ONE_ARGUMENT),
	PYTHON_INTERCEPTION(free_tool_id, PY_METHOD_ONE_ARGUMENT),
	PYTHON_INTERCEPTION(use_tool_id, PY_METHOD_FAST_CALL),
	PYTHON_INTERCEPTION(register_callback, PY_METHOD_FAST_CALL),
	{ 0 },
};

void python_acquire_tool_id(struct py_object *module, const struct python_tool *given)
{
	bool is_mover = begin_move();

	monitoring = module;
	tool = given;
	own_tool_monitors_calls = given->monitors_calls;
	python_intercept(module, interceptions);
	python_intercept(module, event_setters);
	if (!take_id(0))
		session_lose(SHM_LOST_TOOL_SLOT);
	if (is_mover)
		end_move();
}

void python_release_tool_id(void)
{
	if (!tool)
		return;

	bool is_mover = begin_move(), is_alone = true;

	free_id();
	for (int id = 0; id < (int)SHIM_COUNT(preferred_ids); id++)
		is_alone &= is_unused(id);
	if (is_alone && ids_with_disabled)
		restart_events();
	python_end_return_filter();
	python_end_interceptions(interceptions);
	python_end_interceptions(event_setters);
	tool = NULL;
	if (is_mover)
		end_move();
}
