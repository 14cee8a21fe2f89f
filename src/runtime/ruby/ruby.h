/* CRuby. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type ruby_type;

/* The rest is shared by the files of this folder. */

#define RUBY_SUPPORTED "3.1 to 4.0"

struct ruby {
	struct runtime runtime;
	/* As in a process that has the file at its own addresses. */
	struct ruby_process process;
};

/* NULL for a version that is not in the table. */
const struct ruby_layout *ruby_layout_find(const char *version);

/*
 * Finds, from exported functions alone, all that `ruby` needs besides its layout. Returns the name
 * of a function whose code is not as expected, or NULL.
 */
const char *ruby_inspect(struct ruby *ruby);

struct script_code *ruby_read_code(const struct runtime *runtime, u64 bias,
				   const struct snapshot *memory, const struct code_record *record);
int ruby_frame_line(const struct script_code *code, const struct script_frame *frame);
