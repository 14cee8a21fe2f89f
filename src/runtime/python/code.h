/* What user space keeps of a PyCodeObject. */
#pragma once

#include "runtime/python/python.h"

/* At least every layout's `code.size`. */
#define PYTHON_CODE_MAX_BYTES 256

struct python_code {
	struct script_code code;
	u64 address;
	u64 digest;
	enum python_line_format line_format;
	int first_line;
	int first_traceable; /* a byte offset, or G_MININT */
	size_t table_size;
	u8 table[];
};

/* A hash of constant fields in an object's `header`, which tells it from others at its address. */
u64 python_code_digest(const struct python_layout *layout, const u8 *header);
