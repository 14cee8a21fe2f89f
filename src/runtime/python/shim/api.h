/* Weak references to CPython's API. Each is NULL where the process, or its version, lacks it. */
#pragma once

#include "runtime/python/shim/internals.h"
#include "shim/trace/session.h"

typedef int py_tracer(struct py_object *self, struct py_object *frame, int what,
		      struct py_object *argument);
typedef struct py_object *py_unary(struct py_object *self, struct py_object *argument);
typedef struct py_object *py_fast(struct py_object *self, struct py_object *const *arguments,
				  long count);
typedef int py_reference_tracer(struct py_object *object, int what, void *context);

extern SHIM_WEAK struct py_object _Py_NoneStruct, PyCode_Type, PyType_Type, PyBaseObject_Type,
	PyCFunction_Type, PyCMethod_Type, PyMethodDescr_Type, PyUnicode_Type, PyBytes_Type;
extern SHIM_WEAK char _PyRuntime[];
extern SHIM_WEAK struct py_built_in_module *PyImport_Inittab;

SHIM_WEAK const char *Py_GetVersion(void);
SHIM_WEAK int Py_IsInitialized(void);
SHIM_WEAK int Py_AtExit(void (*function)(void));
/* Before 3.12 it lacks the last argument. */
SHIM_WEAK int _PyEval_AddPendingCall(void *interpreter, int (*function)(void *context),
				     void *context, int main_thread_only);
SHIM_WEAK void _PyEval_SignalReceived(void *interpreter);
SHIM_WEAK void _PyEval_StopTheWorld(void *interpreter);
SHIM_WEAK void _PyEval_StartTheWorld(void *interpreter);
SHIM_WEAK int PyThread_acquire_lock(void *lock, int wait);
SHIM_WEAK void PyThread_release_lock(void *lock);
SHIM_WEAK void PyMutex_Unlock(u8 *mutex);
SHIM_WEAK int PySys_AddAuditHook(int (*hook)(const char *event, struct py_object *arguments,
					     void *context),
				 void *context);
SHIM_WEAK struct py_thread *PyGILState_GetThisThreadState(void);

SHIM_WEAK void *PyInterpreterState_Main(void);
SHIM_WEAK void *PyInterpreterState_Head(void);
SHIM_WEAK struct py_thread *PyInterpreterState_ThreadHead(void *interpreter);
SHIM_WEAK struct py_thread *PyThreadState_Next(struct py_thread *thread);
SHIM_WEAK u64 PyThreadState_GetID(struct py_thread *thread);
SHIM_WEAK struct py_thread *_PyThreadState_UncheckedGet(void);
SHIM_WEAK struct py_thread *PyThreadState_GetUnchecked(void);

SHIM_WEAK void Py_IncRef(struct py_object *object);
SHIM_WEAK void Py_DecRef(struct py_object *object);
SHIM_WEAK void PyErr_Clear(void);
SHIM_WEAK void PyErr_Fetch(struct py_object **type, struct py_object **value,
			   struct py_object **trace);
SHIM_WEAK void PyErr_Restore(struct py_object *type, struct py_object *value,
			     struct py_object *trace);
SHIM_WEAK struct py_object *PyObject_GetAttrString(struct py_object *object, const char *name);
SHIM_WEAK int PyObject_SetAttrString(struct py_object *object, const char *name,
				     struct py_object *value);
SHIM_WEAK struct py_object *PyObject_CallMethod(struct py_object *object, const char *name,
						const char *format, ...);
SHIM_WEAK struct py_object *PyObject_Call(struct py_object *function, struct py_object *arguments,
					  struct py_object *keywords);
SHIM_WEAK struct py_object *PyObject_Vectorcall(struct py_object *function,
						struct py_object *const *arguments, size_t count,
						struct py_object *keyword_names);
SHIM_WEAK struct py_object *PyCFunction_NewEx(struct py_method *method, struct py_object *self,
					      struct py_object *module);
SHIM_WEAK struct py_object *PyCapsule_New(void *pointer, const char *name,
					  void (*destructor)(struct py_object *capsule));
SHIM_WEAK struct py_object *PyUnicode_InternFromString(const char *text);
SHIM_WEAK struct py_object *PyLong_FromLong(long number);
SHIM_WEAK long PyLong_AsLong(struct py_object *number);
SHIM_WEAK struct py_object *PyDict_New(void);
SHIM_WEAK int PyDict_Next(struct py_object *dict, long *position, struct py_object **key,
			  struct py_object **value);
SHIM_WEAK struct py_object *PyDict_GetItem(struct py_object *dict, struct py_object *key);
SHIM_WEAK struct py_object *PyDict_GetItemString(struct py_object *dict, const char *key);
SHIM_WEAK struct py_object *PyTuple_GetItem(struct py_object *tuple, long index);
SHIM_WEAK long PyTuple_Size(struct py_object *tuple);
SHIM_WEAK long PyList_Size(struct py_object *list);
SHIM_WEAK struct py_object *PyList_GetItem(struct py_object *list, long index);
SHIM_WEAK int PyList_Append(struct py_object *list, struct py_object *item);
SHIM_WEAK int PyList_SetSlice(struct py_object *list, long from, long to, struct py_object *items);
SHIM_WEAK struct py_object *PySys_GetObject(const char *name);
SHIM_WEAK struct py_object *PyImport_ImportModule(const char *name);
SHIM_WEAK struct py_object *PyImport_GetModuleDict(void);

SHIM_WEAK int _PyEval_SetProfile(struct py_thread *thread, py_tracer *tracer,
				 struct py_object *self);
SHIM_WEAK int _PyEval_SetTrace(struct py_thread *thread, py_tracer *tracer, struct py_object *self);
SHIM_WEAK int PyFrame_GetLineNumber(struct py_object *frame);

SHIM_WEAK struct py_object *PyType_GenericAlloc(struct py_object *type, long items);
SHIM_WEAK const char *_PyMem_GetCurrentAllocatorName(void);
SHIM_WEAK void PyMem_RawFree(void *block);
SHIM_WEAK void PyMem_GetAllocator(int domain, struct py_allocator *allocator);
SHIM_WEAK void PyMem_SetAllocator(int domain, struct py_allocator *allocator);
SHIM_WEAK int PyRefTracer_SetTracer(py_reference_tracer *tracer, void *context);
SHIM_WEAK py_reference_tracer *PyRefTracer_GetTracer(void **context);
