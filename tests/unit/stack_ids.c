/* Equal stacks have one id in a recording. */
#include "unit.h"

#include "recording/recording.h"

static void a_stack_added_again_keeps_its_id(void **state)
{
	const struct frame frame = { .name = "recurse", .kind = FRAME_NATIVE };
	g_autoptr(Recording) recording = recording_new();
	uint32_t frame_id = recording_add_frame(recording, &frame), stack = STACK_EMPTY;

	for (uint32_t depth = 1; depth <= 3; depth++) {
		uint32_t caller = stack;

		stack = recording_add_stack(recording, caller, frame_id);
		assert_int_equal(recording_stack(recording, stack)->caller, caller);
		assert_int_equal(recording_add_stack(recording, caller, frame_id), stack);
		assert_int_equal(recording->stacks->len, depth + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_added_again_keeps_its_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
