/* All that differs between versions of CPython. A test checks each row against its headers. */
#pragma once

#include "runtime/python/abi.h"

enum python_line_format {
	PYTHON_LINES_LNOTAB, /* 3.9 */
	PYTHON_LINES_RANGES, /* 3.10 */
	PYTHON_LINES_LOCATIONS,
};

/* More byte offsets, which only tracing needs. */
struct python_tracing {
	u16 bare_name; /* in a code object */
	u16 profile_function, trace_function; /* in a thread's state, up to 3.11 */
	u16 use_tracing; /* the same: the flag, or the pointer to the cframe that starts with it */
	u16 tracing_is_in_cframe;
	u16 collecting; /* in the interpreter's */
	u16 gc_statistics; /* the same; from 3.15 they lie elsewhere */
};

struct python_version {
	int minor;
	enum python_line_format line_format;
	bool free_threaded;
	struct python_tracing tracing;
	struct python_layout layout;
};

#define PYTHON_SUPPORTED "3.9 to 3.15, and free-threaded 3.14"

/* NULL for a version that is not in the table. */
const struct python_version *python_version_find(int major, int minor, bool free_threaded);
