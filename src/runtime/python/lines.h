/* CPython's three encodings of a function's line numbers. Tables are untrusted. */
#pragma once

#include "runtime/python/layouts.h"

/* The line of the instruction at byte `offset`, or 0 if it has none. */
int python_line_at(enum python_line_format format, const u8 *table, size_t size, int first_line,
		   int offset);
