/* The corners of each line table format. test_python.py checks whole tables against CPython. */
#include "unit.h"

#include "runtime/python/lines.h"

#define LINE(format, offset) python_line_at(format, table, sizeof(table), 1000, offset)

static void lnotab(void **state)
{
	static const u8 table[] = { 0, 1, 4, 127, 0, 73, 6, 0xfe };

	assert_int_equal(LINE(PYTHON_LINES_LNOTAB, -1), 1000);
	assert_int_equal(LINE(PYTHON_LINES_LNOTAB, 2), 1001);
	assert_int_equal(LINE(PYTHON_LINES_LNOTAB, 4), 1201);
	assert_int_equal(LINE(PYTHON_LINES_LNOTAB, 500), 1199);
}

static void ranges(void **state)
{
	static const u8 table[] = { 4, 1, 2, 0x80, 0, 127, 2, 3 };

	assert_int_equal(LINE(PYTHON_LINES_RANGES, 2), 1001);
	assert_int_equal(LINE(PYTHON_LINES_RANGES, 4), 0);
	assert_int_equal(LINE(PYTHON_LINES_RANGES, 6), 1131);
	assert_int_equal(LINE(PYTHON_LINES_RANGES, 8), 0);
}

static void locations(void **state)
{
	/* Two units one line on; none; 100 lines back; and an entry that is cut short. */
	static const u8 table[] = { 0xd9, 0, 0, 0xf8, 0xe8, 0x49, 0x03, 0xf0, 0x7f };

	assert_int_equal(LINE(PYTHON_LINES_LOCATIONS, 2), 1001);
	assert_int_equal(LINE(PYTHON_LINES_LOCATIONS, 4), 0);
	assert_int_equal(LINE(PYTHON_LINES_LOCATIONS, 6), 901);
	assert_int_equal(LINE(PYTHON_LINES_LOCATIONS, 10), 0);
}

static void spans(void **state)
{
	/* The short form; one line on; the long form over three lines; and none. */
	static const u8 table[] = { 0x88, 0x25, 0xd9, 4, 9, 0xf0, 3, 2, 0x41, 1, 7, 0xf8 };
	static const struct python_span expected[] = {
		{ 10, 10, 10, 15 }, { 11, 4, 11, 9 }, { 10, 64, 12, 6 }, { 10, -1, 10, -1 }
	};
	struct python_line_cursor cursor = { .line = 10 };
	struct python_span span;

	for (size_t index = 0; index < G_N_ELEMENTS(expected); index++) {
		assert_true(python_next_span(table, sizeof(table), &cursor, &span));
		assert_memory_equal(&span, &expected[index], sizeof(span));
	}
	assert_int_equal(cursor.offset, 10);
	for (size_t size = 1; size <= sizeof(table); size++) {
		g_autofree u8 *cut = g_memdup2(table, size);

		for (cursor.at = 0; python_next_span(cut, size, &cursor, &span);)
			assert_true(cursor.at <= size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lnotab),
		cmocka_unit_test(ranges),
		cmocka_unit_test(locations),
		cmocka_unit_test(spans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
