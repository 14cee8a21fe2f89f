/* The parts of CPython's public structures that follow an object's header. A test checks them. */
#pragma once

#include "abi/types.h"

struct py_object;
struct py_thread;

struct py_method {
	const char *name;
	void *function;
	int flags;
	const char *documentation;
};

struct py_type {
	long size;
	const char *name;
	void *before_dealloc[2];
	void *dealloc;
	void *before_hash[8];
	long (*hash)(struct py_object *object);
	void *before_flags[5];
	unsigned long flags;
	void *before_methods[7];
	const struct py_method *methods;
	void *before_base[2];
	struct py_object *base;
	struct py_object *dict;
	void *before_alloc[4];
	struct py_object *(*alloc)(struct py_object *type, long items);
};

struct py_built_in {
	const struct py_method *method;
	struct py_object *self;
	struct py_object *module;
};

struct py_method_descriptor {
	struct py_object *type;
	struct py_object *names[2];
	const struct py_method *method;
};

struct py_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

struct py_built_in_module {
	const char *name;
	struct py_object *(*initialise)(void);
};

enum {
	PY_TRACE_CALL,
	PY_TRACE_LINE = 2,
	PY_TRACE_RETURN,
	PY_TRACE_C_CALL,
	PY_TRACE_C_EXCEPTION,
	PY_TRACE_C_RETURN,
};

#define PY_EVENT_CALL (1L << 4)
#define PY_THREAD_INTERPRETER 16
#define PY_METHOD_WITH_KEYWORDS 3
#define PY_METHOD_NO_ARGUMENTS 4
#define PY_METHOD_ONE_ARGUMENT 8
#define PY_METHOD_FAST_CALL 0x80
#define PY_RAW_DOMAIN 0
#define PY_MEMORY_DOMAIN 1
#define PY_OBJECT_DOMAIN 2
#define PY_TYPE_MANAGED_WEAK_REFERENCES (1UL << 3)
#define PY_TYPE_MANAGED_DICT (1UL << 4)
#define PY_TYPE_ON_HEAP (1UL << 9)
#define PY_TYPE_READY (1UL << 12)
#define PY_TYPE_READYING (1UL << 13)
#define PY_TYPE_COLLECTED (1UL << 14)
#define PY_TYPE_IS_INT (1UL << 24)
#define PY_TYPE_IS_STR (1UL << 28)
#define PY_TYPE_IS_TYPE (1UL << 31)
