#include "runtime/ruby/layouts.h"

#include <string.h>

/* clang-format off */
static const struct {
	const char *series;
	struct ruby_layout layout;
} versions[] = {
	{ "3.1.", { .frame_size = 64, .thread_context = 40, .lock_holder = 16,
		    .thread_name = 352, .body_lines = 120, .string_embedded = 16,
		    .class_storage = RUBY_CLASS_TABLE, .singleton_flag = 1 << 12,
		    .has_3_1_objects = true, .gc_hook_crashes_ractors = true } },
	{ "3.2.", { .frame_size = 64, .thread_context = 48, .thread_native = 40, .lock_holder = 16,
		    .thread_name = 304, .body_lines = 112, .string_embedded = 24,
		    .class_storage = RUBY_CLASS_SHAPE, .gc_hook_crashes_ractors = true, .singleton_flag = 1 << 12 } },
	{ "3.3.", { .frame_size = 56, .thread_context = 48, .thread_native = 40, .lock_holder = 56,
		    .thread_name = 432, .body_lines = 112, .string_embedded = 24,
		    .class_path = 152, .class_attached = 128, .singleton_flag = 1 << 12 } },
	{ "3.4.", { .frame_size = 56, .thread_context = 48, .thread_native = 40, .lock_holder = 56,
		    .thread_name = 448, .body_lines = 112, .string_embedded = 24,
		    .class_path = 152, .class_attached = 128, .singleton_flag = 1 << 13,
		    .merges_clauses = true } },
	{ "4.0.", { .frame_size = 56, .thread_context = 48, .thread_native = 40, .lock_holder = 56,
		    .thread_name = 456, .body_lines = 112, .string_embedded = 24,
		    .class_path = 152, .class_attached = 136, .singleton_flag = 1 << 13,
		    .merges_clauses = true } },
};
/* clang-format on */

const struct ruby_layout *ruby_layout_find(const char *version)
{
	for (size_t index = 0; index < sizeof(versions) / sizeof(*versions); index++)
		if (strncmp(version, versions[index].series, strlen(versions[index].series)) == 0)
			return &versions[index].layout;
	return NULL;
}
