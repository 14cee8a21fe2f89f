/* Compiled against one CPython's own headers: prints where our table for it differs from them. */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "python_fields.h"
#include "runtime/python/layouts.h"
#include "runtime/python/shim/structures.h"

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Ours begin behind an object's header. */
#define SAME_FIELD(theirs, their_field, ours, our_field)                                           \
	_Static_assert(offsetof(theirs, their_field) ==                                            \
			       sizeof(PyObject) + offsetof(struct ours, our_field),                \
		       #their_field)

SAME_FIELD(PyTypeObject, tp_name, py_type, name);
SAME_FIELD(PyTypeObject, tp_dealloc, py_type, dealloc);
SAME_FIELD(PyTypeObject, tp_flags, py_type, flags);
SAME_FIELD(PyTypeObject, tp_methods, py_type, methods);
SAME_FIELD(PyTypeObject, tp_base, py_type, base);
SAME_FIELD(PyTypeObject, tp_dict, py_type, dict);
SAME_FIELD(PyTypeObject, tp_alloc, py_type, alloc);
SAME_FIELD(PyCFunctionObject, m_self, py_built_in, self);
SAME_FIELD(PyCFunctionObject, m_module, py_built_in, module);
SAME_FIELD(PyMethodDescrObject, d_method, py_method_descriptor, method);
_Static_assert(offsetof(PyThreadState, interp) == PY_THREAD_INTERPRETER, "interp");
_Static_assert(offsetof(PyThreadState, interp) == PYTHON_THREAD_INTERPRETER, "interp");
_Static_assert(sizeof(struct py_method) == sizeof(PyMethodDef) &&
		       PY_METHOD_FAST_CALL == METH_FASTCALL,
	       "methods");
_Static_assert(sizeof(struct py_allocator) == sizeof(PyMemAllocatorEx) &&
		       PY_OBJECT_DOMAIN == PYMEM_DOMAIN_OBJ,
	       "allocators");

static void describe_tracing(struct python_tracing *tracing)
{
	tracing->bare_name = offsetof(PyCodeObject, co_name);
	tracing->collecting = offsetof(PyInterpreterState, gc.collecting);
#if PY_MINOR_VERSION <= 11
	tracing->profile_function = offsetof(PyThreadState, c_profilefunc);
	tracing->trace_function = offsetof(PyThreadState, c_tracefunc);
#endif
#if PY_MINOR_VERSION == 9
	tracing->use_tracing = offsetof(PyThreadState, use_tracing);
#elif PY_MINOR_VERSION <= 11
	tracing->use_tracing = offsetof(PyThreadState, cframe);
	tracing->tracing_is_in_cframe = true;
#endif
#if PY_MINOR_VERSION <= 14
	tracing->gc_statistics = offsetof(PyInterpreterState, gc.generation_stats);
#endif
}

static void describe_threads(struct python_layout *layout)
{
	layout->runtime.interpreters = offsetof(_PyRuntimeState, interpreters.head);
	layout->runtime.initialised = offsetof(_PyRuntimeState, initialized);
	layout->thread.next = offsetof(PyThreadState, next);
	layout->thread.thread_id = offsetof(PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 11
	layout->runtime.thread_key = offsetof(_PyRuntimeState, gilstate.autoTSSkey);
	layout->runtime.gil_holder = offsetof(_PyRuntimeState, gilstate.tstate_current);
#elif PY_MINOR_VERSION <= 14
	layout->runtime.thread_key = offsetof(_PyRuntimeState, autoTSSkey);
#endif
#if PY_MINOR_VERSION <= 10
	layout->interpreter.threads = offsetof(PyInterpreterState, tstate_head);
	layout->thread.frame = offsetof(PyThreadState, frame);
#else
	layout->interpreter.threads = offsetof(PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION >= 12
	layout->interpreter.gil = offsetof(PyInterpreterState, ceval.gil);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	layout->thread.cframe = offsetof(PyThreadState, cframe);
	layout->cframe.frame = offsetof(_PyCFrame, current_frame);
	layout->cframe.previous = offsetof(_PyCFrame, previous);
#elif PY_MINOR_VERSION >= 13
	layout->thread.frame = offsetof(PyThreadState, current_frame);
#endif
}

static void describe_frames(struct python_layout *layout)
{
#if PY_MINOR_VERSION <= 10
	layout->frame.previous = offsetof(PyFrameObject, f_back);
	layout->frame.code = offsetof(PyFrameObject, f_code);
	layout->frame.instruction = offsetof(PyFrameObject, f_lasti);
	layout->frame.size = END_OF(PyFrameObject, f_lineno);
	layout->frame.locals = offsetof(PyFrameObject, f_localsplus);
	layout->instruction_bytes = PY_MINOR_VERSION == 9 ? 1 : sizeof(_Py_CODEUNIT);
#else
	_Static_assert(FRAME_OWNED_BY_GENERATOR == PYTHON_OWNER_GENERATOR, "generator owner");
	layout->frame.previous = offsetof(_PyInterpreterFrame, previous);
	layout->frame.owner = offsetof(_PyInterpreterFrame, owner);
	layout->frame.size = offsetof(_PyInterpreterFrame, localsplus);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	layout->frame.code = offsetof(_PyInterpreterFrame, f_code);
	layout->frame.instruction = offsetof(_PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
	layout->frame.code = offsetof(_PyInterpreterFrame, f_executable);
	layout->frame.instruction = offsetof(_PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
	layout->entry_owner = FRAME_OWNED_BY_CSTACK;
#elif PY_MINOR_VERSION >= 14
	layout->entry_owner = FRAME_OWNED_BY_INTERPRETER;
#endif
#ifdef Py_GIL_DISABLED
	layout->frame.bytecode_index = offsetof(_PyInterpreterFrame, tlbc_index);
#endif
}

static void describe_code(struct python_layout *layout)
{
	layout->code.first_line = offsetof(PyCodeObject, co_firstlineno);
	layout->code.file = offsetof(PyCodeObject, co_filename);
#if PY_MINOR_VERSION == 9
	layout->code.line_table = offsetof(PyCodeObject, co_lnotab);
#else
	layout->code.line_table = offsetof(PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
	layout->code.name = offsetof(PyCodeObject, co_name);
	layout->code.size = sizeof(PyCodeObject);
#else
	layout->code.name = offsetof(PyCodeObject, co_qualname);
	layout->code.first_traceable = offsetof(PyCodeObject, _co_firsttraceable);
	layout->code.bytecode = offsetof(PyCodeObject, co_code_adaptive);
	layout->code.size = layout->code.bytecode;
#endif
#if PY_MINOR_VERSION >= 12
	layout->code.version = offsetof(PyCodeObject, co_version);
#endif
#ifdef Py_GIL_DISABLED
	layout->code.bytecode_copies = offsetof(PyCodeObject, co_tlbc);
#endif
}

static void describe_objects(struct python_layout *layout)
{
	union {
		PyASCIIObject string;
		unsigned char bytes[sizeof(PyASCIIObject)];
	} probe = { .bytes = { 0 } };

	_Static_assert(offsetof(PyASCIIObject, length) == offsetof(PyVarObject, ob_size), "length");
	layout->object.type = offsetof(PyObject, ob_type);
	layout->object.length = offsetof(PyVarObject, ob_size);
	layout->object.type_size = offsetof(PyTypeObject, tp_basicsize);
	layout->object.bytes_data = offsetof(PyBytesObject, ob_sval);
	layout->string.hash = offsetof(PyASCIIObject, hash);
	layout->string.ascii_data = sizeof(PyASCIIObject);
	layout->string.compact_data = sizeof(PyCompactUnicodeObject);

	/* Bit fields have no offsetof. Kind 1, compact and ASCII make the bits 11001. */
	probe.string.state.kind = 1;
	probe.string.state.compact = 1;
	probe.string.state.ascii = 1;
	for (size_t at = 0; at < sizeof(probe.bytes); at++) {
		for (int shift = 0; shift < 4; shift++) {
			if (probe.bytes[at] == 0x19 << shift) {
				layout->string.state = at;
				layout->string.state_shift = shift;
			}
		}
	}
}

int main(void)
{
	const struct python_version *version =
		python_version_find(PY_MAJOR_VERSION, PY_MINOR_VERSION, FREE_THREADED);
	union fields {
		struct {
			struct python_layout layout;
			struct python_tracing tracing;
		};
		u16 values[(sizeof(struct python_layout) + sizeof(struct python_tracing)) /
			   sizeof(u16)];
	} theirs = { .values = { 0 } }, ours = { { version->layout, version->tracing } };

	describe_threads(&theirs.layout);
	describe_frames(&theirs.layout);
	describe_code(&theirs.layout);
	describe_objects(&theirs.layout);
	describe_tracing(&theirs.tracing);
	return compare_fields(ours.values, theirs.values, sizeof(ours.values) / sizeof(u16));
}
