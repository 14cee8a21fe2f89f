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
	u16 bare_name; /* co_name in PyCodeObject */
	u16 profile_function, trace_function; /* c_profilefunc, c_tracefunc; up to 3.11 */
	u16 use_tracing; /* in PyThreadState: the flag, or the cframe pointer that leads to it */
	u16 tracing_is_in_cframe;
	u16 collecting; /* gc.collecting in PyInterpreterState */
	u16 gc_statistics; /* gc.generation_stats in the same; from 3.15 they are elsewhere */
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
