/* Mappings over time, against a plain table of who had each page when. */
#include "unit.h"

#include "process/address_space.h"

#define PAGES 40
#define STEPS 60

static void agrees_with_a_table_of_pages(void **state)
{
	static char files[3];

	for (guint32 seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		void *owners[STEPS + 1][PAGES] = { 0 };
		struct address_space space;

		address_space_init(&space, NULL);
		for (int time = 1; time <= STEPS; time++) {
			struct region region = { .start = g_rand_int_range(random, 0, PAGES - 8),
						 .file = files + g_rand_int_range(random, 0, 3),
						 .from_ns = time };
			bool replaces = false;

			region.end = region.start + g_rand_int_range(random, 1, 8);
			for (uint64_t page = 0; page < PAGES; page++) {
				void *before = owners[time - 1][page];
				bool covered = region.start <= page && page < region.end;

				owners[time][page] = covered ? region.file : before;
				replaces |= covered && before && before != region.file;
			}
			assert_int_equal(address_space_map(&space, &region) == REGION_REPLACED,
					 replaces);
		}
		for (int time = 1; time <= STEPS; time++) {
			for (int page = 0; page < PAGES; page++) {
				const struct region *found = address_space_find(&space, page, time);

				if (owners[time][page] || time == STEPS)
					assert_ptr_equal(found ? found->file : NULL,
							 owners[time][page]);
			}
		}
		address_space_forget_before(&space, STEPS + 1);
		assert_int_equal(space.replaced->len, 0);
		address_space_clear(&space);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_a_table_of_pages) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
