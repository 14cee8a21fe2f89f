/* What the Python walker must know about an interpreter: its layout, and where it is loaded. */
#pragma once

#include "abi/tls.h"

/* Byte offsets into CPython's structures. 0 means that this version has no such field. */
struct python_layout {
	struct {
		u16 interpreters; /* interpreters.head */
		u16 thread_key; /* autoTSSkey, the Py_tss_t of each thread's PyThreadState */
		u16 gil_holder; /* gilstate.tstate_current, up to 3.11 */
		u16 initialised;
	} runtime; /* _PyRuntimeState */
	struct {
		u16 threads;
		u16 gil; /* ceval.gil, from 3.12, when each interpreter may have its own GIL */
	} interpreter; /* PyInterpreterState */
	struct {
		u16 next;
		u16 thread_id;
		u16 frame;
		u16 cframe; /* 3.11 and 3.12, in place of `frame` */
	} thread; /* PyThreadState */
	struct {
		u16 frame; /* 0 is a real offset here */
		u16 previous;
	} cframe; /* _PyCFrame */
	struct {
		u16 previous;
		u16 code; /* 0 is a real offset here */
		u16 instruction;
		u16 owner;
		u16 bytecode_index; /* tlbc_index, in free-threaded builds */
		u16 size; /* covers all of the above */
		u16 locals; /* f_localsplus, up to 3.10, whose function names lack the class */
	} frame; /* _PyInterpreterFrame, or PyFrameObject up to 3.10 */
	struct {
		u16 first_line;
		u16 file;
		u16 name; /* co_qualname, or co_name before 3.11 */
		u16 line_table;
		u16 version;
		u16 first_traceable;
		u16 bytecode_copies; /* co_tlbc, in free-threaded builds */
		u16 bytecode;
		u16 size; /* PyCode_Type.tp_basicsize */
	} code; /* PyCodeObject */
	struct {
		u16 type;
		u16 length; /* of bytes and str alike */
		u16 type_size; /* tp_basicsize in a type */
		u16 bytes_data;
	} object;
	struct {
		u16 hash;
		u16 state; /* the byte that holds kind (3 bits), compact and ascii, in that order */
		u16 state_shift;
		u16 ascii_data;
		u16 compact_data;
	} string;
	/* Before 3.11 `frame.instruction` is f_lasti, an index in units of this many bytes. */
	u16 instruction_bytes;
	/* From 3.12, a frame whose `owner` is at least this is an entry frame, marking a C call. */
	u16 entry_owner;
};

/* The offset of PyThreadState.interp. */
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_OWNER_GENERATOR 1
/* From 3.14 a frame's f_executable is a tagged _PyStackRef. */
#define PYTHON_CODE_TAG_MASK 3ULL
/* In _PyCodeArray, after its size. */
#define PYTHON_BYTECODE_COPIES_OFFSET 8

/* Bits of PyASCIIObject.state, after the layout's `state_shift`. */
#define PYTHON_STRING_KIND_MASK 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

/* Longer names and line tables are truncated. */
#define PYTHON_STRING_MAX_BYTES 4096
#define PYTHON_LINE_TABLE_MAX_BYTES (256UL * 1024)

enum python_thread_lookup {
	PYTHON_THREAD_BY_LIST, /* search the interpreter's threads: slow, but needs nothing */
	PYTHON_THREAD_BY_KEY, /* reimplements glibc's pthread_getspecific() */
	PYTHON_THREAD_BY_TLS,
};

struct python_process {
	u64 runtime; /* &_PyRuntime */
	u64 code_type; /* &PyCode_Type */
	struct tls_variable thread_state;
	struct tls_variable attached; /* from 3.12: set while the thread holds the GIL */
	u32 runtime_bytes; /* sizeof(_PyRuntime); 0 without a GIL */
	bool knows_attached;
	u8 thread_lookup;
	struct python_layout layout;
};
ABI_SIZE(struct python_process, 136);
