/* The function that a thread was started with, as one of its stacks shows it. */
#include "unit.h"

#include "mode/thread_entry.h"
#include "runtime/languages.h"

#define IN_PYTHON .kind = FRAME_SCRIPT, .language = &python_language

static void a_function_whose_name_was_lost_is_left_to_a_later_stack(void **state)
{
	const struct frame native = { .name = "start_thread", .kind = FRAME_NATIVE },
			   named = { .name = "serve", .file = "app.py", IN_PYTHON },
			   nameless = { .name = FRAME_NAME_UNKNOWN, IN_PYTHON };
	g_autoptr(Recording) recording = recording_new();
	uint32_t root = STACK_EMPTY;

	for (int depth = 0; depth < 3; depth++)
		root = recording_add_stack(recording, root,
					   recording_add_frame(recording, &native));

	struct thread_entry entry = thread_entry_from_stack(
		recording,
		recording_add_stack(recording, root, recording_add_frame(recording, &nameless)));

	assert_null(entry.name);
	assert_false(entry.is_final);
	entry = thread_entry_from_stack(
		recording,
		recording_add_stack(recording, root, recording_add_frame(recording, &named)));
	assert_string_equal(entry.name, "serve");
	assert_true(entry.is_final);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_whose_name_was_lost_is_left_to_a_later_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
