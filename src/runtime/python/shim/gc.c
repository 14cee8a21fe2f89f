/* Traces garbage collections, by an entry in gc.callbacks. Only one runs at a time. */
#include "runtime/python/shim/probes.h"
#include "runtime/python/shim/shim.h"

#include <string.h>

static struct py_object *callbacks, *generation_key, *collected_key;
static struct py_object *callback; /* only the list owns it, so a removal calls on_dropped() */
static bool is_hooked;
static struct shm_event collection;
static u32 collection_generation; /* of the counters that `collection` is for */

static long number_in(struct py_object *info, struct py_object *key)
{
	struct py_object *number = PyDict_GetItem(info, key);

	return number ? PyLong_AsLong(number) : EVENT_UNKNOWN;
}

static void on_start(struct counters *counters, struct py_object *info)
{
	struct counters_thread *thread =
		session_counts(counters, TRACE_GC) ? session_thread(counters, 0) : NULL;
	struct python_chain chain =
		python_chain(counters, python_innermost_frame(python.current_thread()));
	long generation = number_in(info, generation_key);

	TRANSECT_GC_START(generation);
	if (!thread)
		return;
	collection = (struct shm_event){ .id = counters_stack(thread, &chain.chain),
					 .tid = thread->tid,
					 .level = (s32)generation,
					 .type = EVENT_COLLECTION };
	collection_generation = session_state.generation;
	collection.start_ns = session_now(counters);
}

static void on_stop(struct counters *counters, struct py_object *info)
{
	collection.length_ns = session_now(counters) - collection.start_ns;
	collection.value = number_in(info, collected_key);
	if (collection_generation == session_state.generation)
		counters_report(counters, &collection);
	collection_generation = 0;
	TRANSECT_GC_DONE(collection.value);
}

static struct py_object *on_collection(struct py_object *self, struct py_object *const *arguments,
				       long count)
{
	struct counters *counters = is_hooked && count == 2 ? session_counters(HOOK_UNSAFE) : NULL;
	char phase[16];

	if (counters && Py_IsInitialized() && session_hooks(counters, TRACE_GC)) {
		python_read_text(arguments[0], phase, sizeof(phase));
		(strcmp(phase, "start") == 0 ? on_start : on_stop)(counters, arguments[1]);
	}
	Py_IncRef(&_Py_NoneStruct);
	return &_Py_NoneStruct;
}

static void on_dropped(struct py_object *capsule)
{
	if (is_hooked && Py_IsInitialized())
		session_lose(SHM_LOST_GC_SLOT);
	callback = NULL;
}

static bool add_callback(void)
{
	static struct py_method method = { "transect", on_collection, PY_METHOD_FAST_CALL };
	struct py_object *module = PyImport_ImportModule("gc");

	callbacks = callbacks ?: module ? PyObject_GetAttrString(module, "callbacks") : NULL;
	generation_key = generation_key ?: PyUnicode_InternFromString("generation");
	collected_key = collected_key ?: PyUnicode_InternFromString("collected");
	if (!python_discard_result(module) || !callbacks || !generation_key || !collected_key)
		return false;

	struct py_object *capsule = PyCapsule_New(&method, NULL, on_dropped);

	callback = capsule ? PyCFunction_NewEx(&method, capsule, NULL) : NULL;

	bool added = callback && PyList_Append(callbacks, callback) == 0;

	python_discard_result(capsule);
	python_discard_result(callback);
	return added;
}

void python_hook_gc(struct counters *counters)
{
	is_hooked = callback || add_callback();
	if (!is_hooked) {
		PyErr_Clear();
		counters_lose(counters, SHM_LOST_HOOK, 1);
	}
}

void python_unhook_gc(void)
{
	long count = is_hooked ? PyList_Size(callbacks) : 0;

	is_hooked = false;
	/* Remove it only if it is last: a GC that is iterating the list would skip a callback. */
	if (count > 0 && PyList_GetItem(callbacks, count - 1) == callback)
		PyList_SetSlice(callbacks, count - 1, count, NULL);
	PyErr_Clear();
}
