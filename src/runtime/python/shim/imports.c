/*
 * Traces imports by wrapping importlib's _find_and_load(), which every import goes through. The
 * wrapper is in C, so it shows in no traceback.
 */
#include "runtime/python/shim/probes.h"
#include "runtime/python/shim/shim.h"

#define FUNCTION_NAME "_find_and_load"
#define NAME_BYTES 256

static struct py_object *importlib, *wrapper;

static void report(const char *name, enum event_type type, enum import_result result)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);
	struct counters_thread *thread = counters && session_counts(counters, TRACE_IMPORTS)
						 ? session_thread(counters, 0)
						 : NULL;

	if (!thread)
		return;

	u32 module = counters_symbol(counters, &(struct symbol_names){ SYMBOL_MODULE, 0, name });

	counters_report(counters, &(struct shm_event){ session_now(counters), 0, result, module,
						       thread->tid, .type = type });
}

static struct py_object *on_import(struct py_object *original, struct py_object *arguments,
				   struct py_object *keywords)
{
	struct py_object *first =
		PyTuple_Size(arguments) > 0 ? PyTuple_GetItem(arguments, 0) : NULL;
	char name[NAME_BYTES];

	python_read_text(first, name, sizeof(name));
	/* importlib.import_module() also calls this for a module that is already loaded. */
	if (!*name || PyDict_GetItem(PyImport_GetModuleDict(), first))
		return PyObject_Call(original, arguments, keywords);
	TRANSECT_IMPORT_START(name);
	report(name, EVENT_IMPORT_BEGIN, IMPORT_LOADED);

	struct py_object *module = PyObject_Call(original, arguments, keywords);

	/* The result is None when a lazy import only guessed that a name was a submodule. */
	report(name, EVENT_IMPORT_END,
	       !module			   ? IMPORT_FAILED
	       : module == &_Py_NoneStruct ? IMPORT_ALREADY_LOADED
					   : IMPORT_LOADED);
	TRANSECT_IMPORT_DONE(name, module && module != &_Py_NoneStruct);
	return module;
}

struct py_method python_import_method = { FUNCTION_NAME, on_import, PY_METHOD_WITH_KEYWORDS };

void python_hook_imports(struct counters *counters)
{
	if (wrapper)
		return;
	importlib = python_module("_frozen_importlib");

	struct py_object *original =
		importlib ? PyObject_GetAttrString(importlib, FUNCTION_NAME) : NULL;

	wrapper = original ? PyCFunction_NewEx(&python_import_method, original, NULL) : NULL;
	if (!wrapper || PyObject_SetAttrString(importlib, FUNCTION_NAME, wrapper) < 0) {
		PyErr_Clear();
		counters_lose(counters, SHM_LOST_HOOK, 1);
	}
	python_discard_result(original);
}

void python_unhook_imports(void)
{
	struct py_object *present =
		wrapper ? PyObject_GetAttrString(importlib, FUNCTION_NAME) : NULL;

	/* If the program has wrapped this wrapper in turn, it stays in place. */
	if (present && present == wrapper &&
	    PyObject_SetAttrString(importlib, FUNCTION_NAME,
				   ((struct py_built_in *)python_body(wrapper))->self) == 0) {
		Py_DecRef(wrapper);
		wrapper = NULL;
	}
	python_discard_result(present);
}
