/* Placing script frames among native ones. */
#include "unit.h"

#include "symbolize/interleave.h"

/* Native frames 100 bytes apart, of which the odd ones are the loop. */
static struct native_frame natives[] = { { .sp = 100 }, { .sp = 200 }, { .sp = 300 }, { .sp = 400 },
					 { .sp = 500 }, { .sp = 600 }, { .sp = 700 } };
static const struct named_native named[] = { { 0xa }, { .role = ROLE_LOOP_ENTRY },
					     { 0xb }, { .role = ROLE_LOOP_ENTRY },
					     { 0xb }, { .role = ROLE_LOOP_ENTRY },
					     { 0xc } };

static void check(const struct script_frame *scripts, size_t native_count, bool whole,
		  const char *expected)
{
	struct interleave_input input = { scripts, strlen(expected), natives,
					  named,   native_count,     whole };
	struct placed_script placed[8];

	interleave(&input, placed);
	for (size_t index = 0; expected[index]; index++)
		assert_int_equal(placed[index].native_index, expected[index] - '0');
}

static void markers_name_their_frames(void **state)
{
	static const struct script_frame scripts[] = { { 0 },
						       { .marker = 450, .flags = SCRIPT_ENTRY },
						       { .marker = 600, .flags = SCRIPT_ENTRY } };

	check(scripts, 7, true, "335");
	/* The native walk ends at the first loop, and then before it. */
	check(scripts, 4, false, "334");
	check(scripts, 1, false, "111");
}

static void a_signal_frame_holds_no_marker(void **state)
{
	static const struct script_frame scripts[] = { { .marker = 450, .flags = SCRIPT_ENTRY } };

	/* The handler's stack lies below, and the interrupted code's above. */
	natives[0].signal = true;
	natives[1].sp = 900;
	check(scripts, 7, true, "3");
	natives[0].signal = false;
	natives[1].sp = 200;
}

static void without_markers_runs_pair_with_loops(void **state)
{
	static const struct script_frame scripts[] = { { .flags = SCRIPT_ENTRY },
						       { .flags = SCRIPT_ENTRY },
						       { .flags = SCRIPT_ENTRY } };

	check(scripts, 7, true, "135");
	check(scripts, 7, true, "35");
	check(scripts, 7, false, "13");
	check(scripts, 3, false, "133");
}

static void methods_in_c_go_outside_their_functions(void **state)
{
	static const struct script_frame scripts[] = {
		{ .flags = SCRIPT_C_METHOD | SCRIPT_COLLECTOR },
		{ .flags = SCRIPT_ENTRY },
		{ .flags = SCRIPT_C_METHOD, .marker = 0xb },
		{ .flags = SCRIPT_ENTRY },
		{ .flags = SCRIPT_C_METHOD, .marker = 0xb },
		{ .flags = SCRIPT_C_METHOD, .marker = 0xdead },
		{ .flags = SCRIPT_ENTRY },
	};

	check(scripts, 7, true, "1133555");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(methods_in_c_go_outside_their_functions),
		cmocka_unit_test(markers_name_their_frames),
		cmocka_unit_test(a_signal_frame_holds_no_marker),
		cmocka_unit_test(without_markers_runs_pair_with_loops),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
