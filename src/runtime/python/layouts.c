#include "runtime/python/layouts.h"

/* clang-format off */
#define OBJECT { .type = 8, .length = 16, .type_size = 32, .bytes_data = 32 }
#define STRING_WITH_WSTR \
	{ .hash = 24, .state = 32, .state_shift = 2, .ascii_data = 48, .compact_data = 72 }
#define STRING { .hash = 24, .state = 32, .state_shift = 2, .ascii_data = 40, .compact_data = 56 }

static const struct python_version versions[] = {
	{ .minor = 9, .line_format = PYTHON_LINES_LNOTAB,
	  .tracing = { .bare_name = 112, .profile_function = 56, .trace_function = 64,
		       .use_tracing = 48,
		       .collecting = 816, .gc_statistics = 744 },
	  .layout = {
		.runtime = { .interpreters = 32, .initialised = 12, .thread_key = 584, .gil_holder = 568 },
		.interpreter = { .threads = 8 },
		.thread = { .next = 8, .thread_id = 176, .frame = 24 },
		.frame = { .previous = 24, .code = 32, .instruction = 104, .size = 112, .locals = 360 },
		.code = { .first_line = 40, .file = 104, .name = 112, .line_table = 120, .size = 176 },
		.object = OBJECT, .string = STRING_WITH_WSTR, .instruction_bytes = 1,
	} },
	{ .minor = 10, .line_format = PYTHON_LINES_RANGES,
	  .tracing = { .bare_name = 112, .profile_function = 56, .trace_function = 64,
		       .use_tracing = 48, .tracing_is_in_cframe = true,
		       .collecting = 816, .gc_statistics = 744 },
	  .layout = {
		.runtime = { .interpreters = 32, .initialised = 12, .thread_key = 584, .gil_holder = 568 },
		.interpreter = { .threads = 8 },
		.thread = { .next = 8, .thread_id = 176, .frame = 24 },
		.frame = { .previous = 24, .code = 32, .instruction = 96, .size = 104, .locals = 352 },
		.code = { .first_line = 40, .file = 104, .name = 112, .line_table = 120, .size = 176 },
		.object = OBJECT, .string = STRING_WITH_WSTR, .instruction_bytes = 2,
	} },
	{ .minor = 11, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 120, .profile_function = 64, .trace_function = 72,
		       .use_tracing = 56, .tracing_is_in_cframe = true,
		       .collecting = 848, .gc_statistics = 776 },
	  .layout = {
		.runtime = { .interpreters = 40, .initialised = 16, .thread_key = 592, .gil_holder = 576 },
		.interpreter = { .threads = 16 },
		.thread = { .next = 8, .thread_id = 152, .cframe = 56 },
		.cframe = { .frame = 8, .previous = 16 },
		.frame = { .previous = 48, .code = 32, .instruction = 56, .owner = 69, .size = 72 },
		.code = { .first_line = 72, .file = 112, .name = 128, .line_table = 136,
			  .first_traceable = 168, .bytecode = 184, .size = 184 },
		.object = OBJECT, .string = STRING_WITH_WSTR,
	} },
	{ .minor = 12, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 120, .collecting = 312, .gc_statistics = 240 },
	  .layout = {
		.runtime = { .interpreters = 40, .initialised = 16, .thread_key = 1544 },
		.interpreter = { .threads = 72, .gil = 384 },
		.thread = { .next = 8, .thread_id = 136, .cframe = 56 },
		.cframe = { .frame = 0, .previous = 8 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 70, .size = 72 },
		.code = { .first_line = 68, .file = 112, .name = 128, .line_table = 136, .version = 92,
			  .first_traceable = 176, .bytecode = 192, .size = 192 },
		.object = OBJECT, .string = STRING, .entry_owner = 3,
	} },
	{ .minor = 13, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 120, .collecting = 7600, .gc_statistics = 7528 },
	  .layout = {
		.runtime = { .interpreters = 632, .initialised = 600, .thread_key = 2160 },
		.interpreter = { .threads = 7344, .gil = 16 },
		.thread = { .next = 8, .thread_id = 152, .frame = 72 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 70, .size = 72 },
		.code = { .first_line = 68, .file = 112, .name = 128, .line_table = 136, .version = 92,
			  .first_traceable = 184, .bytecode = 200, .size = 200 },
		.object = OBJECT, .string = STRING, .entry_owner = 3,
	} },
	{ .minor = 14, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 120, .collecting = 7600, .gc_statistics = 7528 },
	  .layout = {
		.runtime = { .interpreters = 808, .initialised = 776, .thread_key = 2336 },
		.interpreter = { .threads = 7344, .gil = 16 },
		.thread = { .next = 8, .thread_id = 152, .frame = 72 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 74, .size = 80 },
		.code = { .first_line = 68, .file = 112, .name = 128, .line_table = 136, .version = 92,
			  .first_traceable = 192, .bytecode = 208, .size = 208 },
		.object = OBJECT, .string = STRING, .entry_owner = 3,
	} },
	{ .minor = 14, .free_threaded = true, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 136, .collecting = 7600, .gc_statistics = 7528 },
	  .layout = {
		.runtime = { .interpreters = 808, .initialised = 776, .thread_key = 2336 },
		.interpreter = { .threads = 7344, .gil = 16 },
		.thread = { .next = 8, .thread_id = 152, .frame = 72 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 78,
			   .bytecode_index = 72, .size = 80 },
		.code = { .first_line = 84, .file = 128, .name = 144, .line_table = 152, .version = 108,
			  .first_traceable = 208, .bytecode_copies = 224, .bytecode = 232, .size = 232 },
		.object = { .type = 24, .length = 32, .type_size = 48, .bytes_data = 48 },
		.string = { .hash = 40, .state = 49, .ascii_data = 56, .compact_data = 72 },
		.entry_owner = 3,
	} },
	{ .minor = 15, .line_format = PYTHON_LINES_LOCATIONS,
	  .tracing = { .bare_name = 120, .collecting = 7512 },
	  .layout = {
		.runtime = { .interpreters = 936, .initialised = 904 },
		.interpreter = { .threads = 7336, .gil = 16 },
		.thread = { .next = 8, .thread_id = 176, .frame = 72 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 74, .size = 80 },
		.code = { .first_line = 68, .file = 112, .name = 128, .line_table = 136, .version = 92,
			  .first_traceable = 192, .bytecode = 208, .size = 208 },
		.object = OBJECT, .string = STRING, .entry_owner = 3,
	} },
};
/* clang-format on */

const struct python_version *python_version_find(int major, int minor, bool free_threaded)
{
	for (size_t index = 0; major == 3 && index < sizeof(versions) / sizeof(*versions); index++)
		if (versions[index].minor == minor &&
		    versions[index].free_threaded == free_threaded)
			return &versions[index];
	return NULL;
}
