/* CPython's three encodings of a function's line numbers. Tables are untrusted. */
#pragma once

#include "runtime/python/layouts.h"

#define PYTHON_INSTRUCTION_BYTES 2

/* The line of the instruction at byte `offset`, or 0 if it has none. */
int python_line_at(enum python_line_format format, const u8 *table, size_t size, int first_line,
		   int offset);

/* A position in a table, with the offset and line there. To start, set `line` to the first line. */
struct python_line_cursor {
	size_t at;
	s64 offset, line;
};

/* Like python_line_at(), but resumes from `cursor` and moves it. It must not be past `offset`. */
int python_line_from(enum python_line_format format, const u8 *table, size_t size,
		     struct python_line_cursor *cursor, int offset);

/* The source of an instruction. `column` is negative if that is not known. */
struct python_span {
	s64 line, column, end_line, end_column;
};

/* Decodes the location table's entry at `cursor`, and moves past it. False at the table's end. */
bool python_next_span(const u8 *table, size_t size, struct python_line_cursor *cursor,
		      struct python_span *span);
