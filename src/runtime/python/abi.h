/* What the Python walker must know about an interpreter: its layout, and where it is loaded. */
#pragma once

#include "abi/tls.h"

/* Byte offsets into CPython's structures. 0 means that this version has no such field. */
struct python_layout {
	struct {
		u16 interpreters;
		u16 thread_key; /* the Py_tss_t that holds each thread's own state */
		u16 gil_holder; /* up to 3.11 */
		u16 initialised;
	} runtime;
	struct {
		u16 threads;
		u16 gil; /* from 3.12, when it may have its own */
	} interpreter;
	struct {
		u16 next;
		u16 thread_id;
		u16 frame;
		u16 cframe; /* 3.11 and 3.12, in place of `frame` */
	} thread;
	struct {
		u16 frame; /* 0 is a real offset here */
		u16 previous;
	} cframe;
	struct {
		u16 previous;
		u16 code; /* 0 is a real offset here */
		u16 instruction;
		u16 owner;
		u16 bytecode_index; /* free-threaded builds */
		u16 size; /* covers all of the above */
		u16 locals; /* up to 3.10, whose names have no class */
	} frame;
	struct {
		u16 first_line;
		u16 file;
		u16 name; /* the qualified name, where there is one */
		u16 line_table;
		u16 version;
		u16 first_traceable;
		u16 bytecode_copies; /* free-threaded builds */
		u16 bytecode;
		u16 size; /* PyCode_Type.tp_basicsize */
	} code;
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
	/* Before 3.11 `frame.instruction` is an index that counts this many bytes, not a pointer.
	 */
	u16 instruction_bytes;
	/* From 3.12 a frame whose owner is at least this only marks an entry from C. */
	u16 entry_owner;
};

/* In a thread's state. */
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_OWNER_GENERATOR 1
/* From 3.14 a frame's code field is a tagged reference. */
#define PYTHON_CODE_TAG_MASK 3ULL
/* In _PyCodeArray, after its size. */
#define PYTHON_BYTECODE_COPIES_OFFSET 8

/* In a string's state. */
#define PYTHON_STRING_KIND_MASK 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

/* Longer names and line tables are cut. */
#define PYTHON_STRING_MAX_BYTES 4096
#define PYTHON_LINE_TABLE_MAX_BYTES (256UL * 1024)

enum python_thread_lookup {
	PYTHON_THREAD_BY_LIST, /* search the interpreter's threads: slow, but needs nothing */
	PYTHON_THREAD_BY_KEY, /* glibc's pthread_getspecific, done by hand */
	PYTHON_THREAD_BY_TLS,
};

struct python_process {
	u64 runtime; /* &_PyRuntime */
	u64 code_type; /* &PyCode_Type */
	struct tls_variable thread_state;
	struct tls_variable attached; /* from 3.12: set while the thread holds the GIL */
	u32 runtime_bytes; /* 0 without a GIL */
	bool knows_attached;
	u8 thread_lookup;
	struct python_layout layout;
};
ABI_SIZE(struct python_process, 136);
