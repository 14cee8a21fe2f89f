#include "runtime/python/objects/layouts.h"

/* clang-format off */
static const struct {
	int minor;
	bool free_threaded;
	struct python_object_layout layout;
} versions[] = {
	{ 9, false, { .header = 16, .modules = 856, .cached_keys = 864, .tuple_items = 24 } },
	{ 10, false, { .header = 16, .modules = 856, .cached_keys = 872, .tuple_items = 24 } },
	{ 11, false, { .header = 16, .modules = 888, .cached_keys = 872, .tuple_items = 24,
		       .attributes = PYTHON_ATTRIBUTES_TWO_POINTERS, .managed_dict = 24,
		       .has_sized_keys = true } },
	{ 12, false, { .header = 16, .modules = 944, .cached_keys = 880, .tuple_items = 24,
		       .attributes = PYTHON_ATTRIBUTES_TAGGED_POINTER, .managed_dict = 24,
		       .has_sized_keys = true, .has_tagged_ints = true } },
	{ 13, false, { .header = 16, .modules_offset = 88, .cached_keys = 880, .tuple_items = 24,
		       .attributes = PYTHON_ATTRIBUTES_INLINE, .managed_dict = 24,
		       .has_sized_keys = true, .has_tagged_ints = true } },
	{ 14, false, { .header = 16, .modules_offset = 96, .cached_keys = 880, .tuple_items = 32,
		       .attributes = PYTHON_ATTRIBUTES_INLINE, .managed_dict = 24,
		       .has_sized_keys = true, .has_tagged_ints = true } },
	{ 14, true, { .header = 32, .modules_offset = 96, .cached_keys = 896, .tuple_items = 48,
		      .attributes = PYTHON_ATTRIBUTES_INLINE, .managed_dict = 8,
		      .has_sized_keys = true, .has_tagged_ints = true } },
	{ 15, false, { .header = 16, .modules_offset = 96, .cached_keys = 888, .tuple_items = 32,
		       .attributes = PYTHON_ATTRIBUTES_INLINE, .managed_dict = 24,
		       .has_sized_keys = true, .has_tagged_ints = true } },
};
/* clang-format on */

const struct python_object_layout *python_object_layout_find(int minor, bool free_threaded)
{
	for (size_t index = 0; index < sizeof(versions) / sizeof(*versions); index++)
		if (versions[index].minor == minor &&
		    versions[index].free_threaded == free_threaded)
			return &versions[index].layout;
	return NULL;
}
