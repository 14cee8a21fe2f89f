/* Recognises CPython, and finds the moment at which to hook it. */
#include "runtime/python/shim/shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct python_shim python;

static struct py_object *(*initialise_posix)(void);
static void (*when_starting)(void);
static bool awaits_start, has_finalised, has_audit_hook;

bool python_discard_result(struct py_object *result)
{
	if (result)
		Py_DecRef(result);
	else
		PyErr_Clear();
	return result;
}

struct py_object *python_module(const char *name)
{
	return PyDict_GetItemString(PyImport_GetModuleDict(), name);
}

static bool recognise(char *name, size_t size, bool *known)
{
	if (!Py_GetVersion || !&PyCode_Type)
		return false;

	const char *text = Py_GetVersion();
	int length = (int)strcspn(text, " ");
	bool free_threaded = strstr(text, "free-threading");
	char *end;
	int major = (int)strtoul(text, &end, 10), minor = (int)strtoul(end + !!*end, NULL, 10);
	const struct python_version *version = python_version_find(major, minor, free_threaded);

	snprintf(name, size, "CPython %.*s%s", length, text,
		 free_threaded ? " (free-threaded)" : "");
	/* Layouts change up to the first release candidate, and with options of the build. */
	*known = version && (int)strcspn(text, "ab") >= length &&
		 (u64)python_field(&PyCode_Type, version->layout.object.type_size) ==
			 version->layout.code.size;
	if (*known)
		python.version = *version;
	python.current_thread = PyThreadState_GetUnchecked ?: _PyThreadState_UncheckedGet;
	python.offsets = py_offsets_of(minor);
	if (python.offsets.profile_function)
		python.version.tracing.profile_function = python.offsets.profile_function;
	return true;
}

/* Whether an initialised interpreter is about to run its program: source, bytecode or a module. */
static bool starts_program(const char *event, struct py_object *arguments)
{
	char module[sizeof("site") + 8];

	if (!Py_IsInitialized() || python_innermost_frame(python.current_thread()))
		return false;
	if (strcmp(event, "import") != 0)
		return strcmp(event, "exec") == 0 || strcmp(event, "cpython.run_module") == 0 ||
		       strncmp(event, "marshal.load", strlen("marshal.load")) == 0;
	python_read_text(PyTuple_GetItem(arguments, 0), module, sizeof(module));
	return strcmp(module, "site") != 0;
}

static int on_audit(const char *event, struct py_object *arguments, void *unused)
{
	if (COUNTERS_UNLIKELY(awaits_start) && starts_program(event, arguments)) {
		awaits_start = false;
		session_hook();
	} else if (python.version.minor < 12 && event[0] == 's' &&
		   (strcmp(event, "sys.setprofile") == 0 || strcmp(event, "sys.settrace") == 0)) {
		python_on_set_hook(strcmp(event, "sys.setprofile") == 0);
	}
	return 0;
}

/* An audit hook slows every audited call, so it is added only where nothing else would do. */
void python_add_audit_hook(void)
{
	if (!has_audit_hook && !(has_audit_hook = PySys_AddAuditHook(on_audit, NULL) == 0))
		PyErr_Clear();
}

/* CPython has no API for this. A thread may be using the entry, so it is freed only next time. */
void python_remove_audit_hook(void)
{
	static struct py_audit_entry *removed;
	struct py_audit_entry **link = (void *)(_PyRuntime + python.offsets.audit_hooks);

	if (!has_audit_hook || !python.offsets.audit_hooks)
		return;
	while (*link && (*link)->function != on_audit)
		link = &(*link)->next;
	if (!*link)
		return;
	PyMem_RawFree(removed);
	removed = *link;
	*link = removed->next;
	has_audit_hook = false;
}

static struct py_object *on_posix(void)
{
	when_starting();
	return initialise_posix();
}

/*
 * Before main(), the interpreter has yet to choose its allocators, and under -X dev would free an
 * audit hook with the wrong one. So this waits until it imports posix, which it does under any
 * options.
 */
static void call_when_starting(void (*function)(void))
{
	when_starting = function;
	for (struct py_built_in_module *module = PyImport_Inittab; module->name; module++) {
		if (strcmp(module->name, "posix") == 0) {
			initialise_posix = module->initialise;
			module->initialise = on_posix;
		}
	}
}

static void await_start(void)
{
	awaits_start = true;
	call_when_starting(python_add_audit_hook);
}

static void sample_heap(bool is_starting)
{
	if (is_starting)
		call_when_starting(python_hook_heap);
	else
		python_hook_heap_later();
}

static void hook_now(void)
{
	u32 generation = session_state.generation;

	if (!has_finalised && !session_hook())
		python_defer(hook_now);
	else if (generation != session_state.generation)
		python_report_missed_entry();
}

static void hook_later(void)
{
	python_defer_from_injection(hook_now);
}

/* If the program initialises Python again, all the objects that the shim holds are stale. */
static void on_finalised(void)
{
	has_finalised = true;
	python.interpreter = NULL;
}

static void hook(struct counters *counters)
{
	if (!python.interpreter)
		Py_AtExit(on_finalised);
	python.interpreter = PyInterpreterState_Main();
	counters->parallel = python.version.free_threaded;
	if (PyInterpreterState_Head() != python.interpreter)
		counters->shm->losses[SHM_LOST_INTERPRETERS] = 1;
	/* Hook the GC first: that may import gc, which must not count as the program's import. */
	if (session_hooks(counters, TRACE_GC))
		python_hook_gc(counters);
	if (session_hooks(counters, TRACE_IMPORTS))
		python_hook_imports(counters);
	if (session_hooks(counters, TRACE_STACK_KINDS))
		(python.version.minor < 12 ? python_hook_threads
					   : python_hook_monitoring)(counters);
	if (session_hooks(counters, TRACE_OBJECTS))
		python_hook_objects(counters);
}

static void unhook(void)
{
	struct py_object *type, *value, *trace;

	if (has_finalised || !Py_IsInitialized()) {
		session_state.keep_memory = true;
		return;
	}
	PyErr_Fetch(&type, &value, &trace);
	python_unhook_objects();
	python_unhook_threads();
	python_unhook_monitoring();
	python_unhook_imports();
	python_unhook_gc();
	/* Once the world has stopped, no thread is still inside a hook. */
	python_stop_other_threads();
	python_resume_other_threads();
	if (python.version.free_threaded && !_PyEval_StopTheWorld &&
	    !python_discard_result(
		    PyObject_CallMethod(PySys_GetObject("monitoring"), "restart_events", NULL)))
		session_state.keep_memory = true;
	PyErr_Restore(type, value, trace);
}

static void unhook_later(void)
{
	python_defer(session_unhook);
}

static bool has_started(void)
{
	return Py_IsInitialized();
}

/* For the hooks in its GOT. A free-threaded build hardly calls malloc, but does call mmap. */
static const void *file_address(void)
{
	return Py_GetVersion();
}

const struct shim_runtime shim_python = {
	.id = RUNTIME_PYTHON,
	.recognise = recognise,
	.file_address = file_address,
	.has_started = has_started,
	.await_start = await_start,
	.hook_later = hook_later,
	.hook = hook,
	.unhook = unhook,
	.unhook_later = unhook_later,
	.sample_heap = sample_heap,
	.release_heap = python_unhook_heap,
	.repair_heap = python_repair_heap,
};
