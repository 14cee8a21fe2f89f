/* All that differs between versions of CPython. A test checks each row against its headers. */
#pragma once

#include "abi/python.h"

enum python_line_format {
	PYTHON_LINES_LNOTAB, /* 3.9 */
	PYTHON_LINES_RANGES, /* 3.10 */
	PYTHON_LINES_LOCATIONS,
};

struct python_version {
	int minor;
	bool free_threaded;
	enum python_line_format line_format;
	struct python_layout layout;
};

#define PYTHON_SUPPORTED "3.9 to 3.15, and free-threaded 3.14"

/* NULL for a version that is not in the table. */
const struct python_version *python_version_find(int major, int minor, bool free_threaded);
