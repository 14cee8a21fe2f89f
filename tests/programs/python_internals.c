/* Compiled against one CPython's own headers: fails where the shim's idea of its internals differs.
 */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <internal/pycore_ceval.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#include "runtime/python/shim/internals.h"

#define SAME(theirs, ours) _Static_assert((theirs) == (ours), #theirs)
#define SAME_FIELD(theirs, their_field, ours, our_field)                                           \
	SAME(offsetof(theirs, their_field), offsetof(struct ours, our_field))

SAME(offsetof(PyTypeObject, tp_hash), sizeof(PyObject) + offsetof(struct py_type, hash));
SAME(PyTrace_C_RETURN, PY_TRACE_C_RETURN);
SAME(METH_NOARGS, PY_METHOD_NO_ARGUMENTS);
SAME(METH_O, PY_METHOD_ONE_ARGUMENT);
SAME(Py_TPFLAGS_LONG_SUBCLASS, PY_TYPE_IS_INT);
SAME(PYMEM_DOMAIN_RAW, PY_RAW_DOMAIN);
SAME(PYMEM_DOMAIN_MEM, PY_MEMORY_DOMAIN);

#if PY_MINOR_VERSION <= 11
SAME_FIELD(_Py_AuditHookEntry, next, py_audit_entry, next);
SAME_FIELD(_Py_AuditHookEntry, hookCFunction, py_audit_entry, function);
#else
SAME(1L << PY_MONITORING_EVENT_CALL, PY_EVENT_CALL);
typedef typeof(_PyRuntime.tracemalloc.allocators) saved_allocators;
SAME_FIELD(saved_allocators, mem, py_tracemalloc_saved, memory);
SAME_FIELD(saved_allocators, raw, py_tracemalloc_saved, raw);
SAME_FIELD(saved_allocators, obj, py_tracemalloc_saved, object);
#endif

#if PY_MINOR_VERSION >= 13
SAME(_PY_CALLS_TO_DO_BIT, PY_CALLS_TO_DO_BIT);
SAME(offsetof(PyThreadState, eval_breaker), PY_THREAD_EVAL_BREAKER);
SAME(offsetof(_PyRuntimeState, interpreters.head) - offsetof(_PyRuntimeState, interpreters.mutex),
     PY_HEAD_MUTEX_DISTANCE);
SAME(sizeof(PyMutex), 1);
SAME(_Py_LOCKED, 1);
SAME(sizeof(struct _pending_call), sizeof(struct py_pending_call));
SAME_FIELD(PyInterpreterState, ceval.gil, py_evaluation, gil);
SAME_FIELD(PyInterpreterState, ceval.pending.mutex, py_evaluation, pending.mutex);
SAME_FIELD(PyInterpreterState, ceval.pending.npending, py_evaluation, pending.count);
SAME_FIELD(PyInterpreterState, ceval.pending.max, py_evaluation, pending.limit);
SAME_FIELD(PyInterpreterState, ceval.pending.calls[0].func, py_evaluation,
	   pending.calls[0].function);
SAME_FIELD(PyInterpreterState, ceval.pending.next, py_evaluation, pending.next);
#ifndef Py_GIL_DISABLED
SAME_FIELD(struct _gil_runtime_state, last_holder, py_gil, last_holder);
SAME_FIELD(struct _gil_runtime_state, locked, py_gil, locked);
SAME_FIELD(struct _gil_runtime_state, mutex, py_gil, mutex);
#endif
#endif

int main(void)
{
	struct py_offsets theirs = { 0 }, ours = py_offsets_of(PY_MINOR_VERSION);

#if PY_MINOR_VERSION <= 12
	theirs.pending_lock = offsetof(PyInterpreterState, ceval.pending.lock);
#endif
#if PY_MINOR_VERSION <= 11
	theirs.eval_breaker = offsetof(PyInterpreterState, ceval.eval_breaker);
	theirs.audit_hooks = offsetof(_PyRuntimeState, audit_hook_head);
#endif
#if PY_MINOR_VERSION >= 12
	theirs.profile_function = offsetof(PyThreadState, c_profilefunc);
#endif
#if PY_MINOR_VERSION == 9
	theirs.tracing_possible = offsetof(PyInterpreterState, ceval.tracing_possible);
#endif
	printf("%u %u %u %u %u\n", theirs.pending_lock, theirs.eval_breaker,
	       theirs.tracing_possible, theirs.audit_hooks, theirs.profile_function);
	return memcmp(&theirs, &ours, sizeof(ours)) != 0;
}
