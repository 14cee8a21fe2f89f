/* The operation that an allocation's stack stands for. */
#include "unit.h"

#include "mode/alloc/allocation_site.h"
#include "runtime/languages.h"

#define IN(name) .kind = FRAME_SCRIPT, .language = &name##_language

static const struct frame outer = { .name = "Cart#total", .file = "cart.rb", IN(ruby) },
			  inner = { .name = "Cart#price", .file = "cart.rb", IN(ruby) },
			  in_c = { .name = "String#*", IN(ruby) },
			  nameless = { .name = FRAME_NAME_UNKNOWN, IN(ruby) },
			  native = { .name = FRAME_NAME_UNKNOWN, .kind = FRAME_NATIVE };

/* The frames are outermost first, and end with NULL. */
static void check(const struct frame *const *frames, const char *expected)
{
	g_autoptr(Recording) recording = recording_new();
	uint32_t stack = STACK_EMPTY;

	for (; *frames; frames++)
		stack = recording_add_stack(recording, stack,
					    recording_add_frame(recording, *frames));

	struct allocation_site found = allocation_site_of(recording, stack, "", false);
	g_autofree char *text = g_strjoin(", ", found.file, found.type, found.name, NULL);

	assert_string_equal(text, expected);
}

static void it_is_the_innermost_method_of_the_script(void **state)
{
	check((const struct frame *[]){ &outer, &inner, &in_c, &native, NULL },
	      "cart.rb, method, Cart#price");
	check((const struct frame *[]){ &nameless, &inner, NULL }, "cart.rb, method, Cart#price");
}

static void a_method_without_a_name_is_not_taken_for_its_caller(void **state)
{
	check((const struct frame *[]){ &outer, &nameless, &in_c, &native, NULL },
	      "-, method, [unknown]");
}

static void a_method_without_a_file_keeps_its_name(void **state)
{
	const struct frame ruby = { .name = "Cart#tax", .line = 7, IN(ruby) },
			   python = { .name = "tax", IN(python) };

	check((const struct frame *[]){ &outer, &ruby, &in_c, NULL }, "-, method, Cart#tax");
	check((const struct frame *[]){ &outer, &python, NULL }, "-, method, tax");
}

static void a_script_whose_frames_are_missing_is_not_taken_for_native_code(void **state)
{
	const struct frame cut = { .name = FRAME_NAME_TRUNCATED,
				   .kind = FRAME_MARKER,
				   .flags = FRAME_CUTS_SCRIPT };

	check((const struct frame *[]){ &cut, &native, NULL }, "-, method, [unknown]");
	check((const struct frame *[]){ &cut, &inner, NULL }, "cart.rb, method, Cart#price");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_the_innermost_method_of_the_script),
		cmocka_unit_test(a_method_without_a_name_is_not_taken_for_its_caller),
		cmocka_unit_test(a_method_without_a_file_keeps_its_name),
		cmocka_unit_test(a_script_whose_frames_are_missing_is_not_taken_for_native_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
