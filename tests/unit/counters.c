/* The ledger, on a made-up clock. */
#include <glib.h>
#include <sys/mman.h>

#include "counters/calls.h"
#include "unit.h"

struct bench {
	struct shim_settings settings;
	struct counters counters;
	struct counters_thread *thread;
	u32 outer, inner;
};

static int set_up(void **state)
{
	struct bench *bench = *state = g_new0(struct bench, 1);

	bench->settings =
		(struct shim_settings){ .counted = TRACE_CALLS, .min_slice_ns = SHIM_NO_SLICES };
	counters_init(&bench->counters,
		      mmap(NULL, sizeof(struct shared_memory), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		      &bench->settings);
	bench->thread = counters_begin_thread(&bench->counters, 1, 1, "main");
	bench->outer = counters_symbol(
		&bench->counters, &(struct symbol_names){ SYMBOL_FUNCTION, 1, "outer", "a.py" });
	bench->inner = counters_symbol(
		&bench->counters, &(struct symbol_names){ SYMBOL_FUNCTION, 5, "inner", "a.py" });
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	counters_clear(&bench->counters);
	munmap(bench->counters.shm, sizeof(struct shared_memory));
	g_free(bench);
	return 0;
}

static u64 total_of(const struct bench *bench, u32 symbol, u64 now_ns)
{
	const struct shared_memory *shm = bench->counters.shm;

	for (u32 index = 1; index < shm->counts.totals; index++)
		if (shm->totals[index].symbol == symbol)
			return stopwatch_read(shm->totals[index].stopwatch, now_ns);
	return 0;
}

static void recursion_counts_once_and_is_right_at_any_instant(void **state)
{
	struct bench *bench = *state;

	counters_enter(bench->thread, bench->outer, 2, true, 100);
	counters_enter(bench->thread, bench->inner, 4, true, 110);
	counters_enter(bench->thread, bench->outer, 6, true, 130);
	assert_int_equal(total_of(bench, bench->outer, 150), 50);
	counters_leave(bench->thread, 4, 170);
	counters_leave(bench->thread, 8, 180);
	assert_int_equal(counters_top(bench->thread), 2);
	counters_pop(bench->thread, 200);
	assert_int_equal(total_of(bench, bench->outer, 999), 100);
	assert_int_equal(total_of(bench, bench->inner, 999), 60);
}

struct one_frame {
	struct counters_chain chain;
	struct counters_frame frame;
	bool is_read;
};

static bool next_frame(struct counters_chain *chain, bool places, struct counters_frame *frame)
{
	struct one_frame *one = (struct one_frame *)chain;

	*frame = one->frame;
	return one->is_read = !one->is_read;
}

static void switch_to(struct bench *bench, u64 fiber, u32 symbol, u64 now_ns)
{
	counters_resync(
		bench->thread,
		&(struct one_frame){ { next_frame, fiber }, { 2 * fiber, symbol, true } }.chain,
		now_ns);
}

static void a_fiber_has_no_time_while_another_runs(void **state)
{
	struct bench *bench = *state;

	switch_to(bench, 1, bench->outer, 100);
	switch_to(bench, 2, bench->inner, 110);
	switch_to(bench, 1, bench->outer, 150);
	counters_pop(bench->thread, 155);
	assert_int_equal(total_of(bench, bench->outer, 999), 15);
	assert_int_equal(total_of(bench, bench->inner, 999), 40);
}

static void a_full_ring_counts_what_it_drops(void **state)
{
	struct bench *bench = *state;
	struct shared_memory *shm = bench->counters.shm;

	bench->settings.counted |= TRACE_FLOW;
	for (u32 call = 0; call < SHM_RING_EVENTS / 2 + 3; call++) {
		counters_enter(bench->thread, bench->outer, 2, true, call);
		counters_pop(bench->thread, call);
	}
	assert_int_equal(shm->losses[SHM_LOST_STEPS], 6);
	shm->rings[RING_STEPS].tail++;
	counters_enter(bench->thread, bench->outer, 2, true, 1000000);
	assert_int_equal(shm->rings[RING_STEPS].events[0].value, 6);
}

static void the_map_agrees_with_glibs(void **state)
{
	g_autoptr(GHashTable) expected = g_hash_table_new(NULL, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct map map = { 0 };

	for (u64 step = 1; step < 200000; step++) {
		u64 key = 16ULL * g_rand_int_range(random, 1, 3000);

		assert_int_equal(map_get(&map, key),
				 (u64)g_hash_table_lookup(expected, (void *)key));
		if (g_rand_boolean(random)) {
			assert_true(map_put(&map, key, step));
			g_hash_table_insert(expected, (void *)key, (void *)step);
		} else {
			assert_int_equal(map_take(&map, key) != 0,
					 g_hash_table_remove(expected, (void *)key));
		}
	}
	assert_int_equal(map.count, g_hash_table_size(expected));
	map_clear(&map);
}

static void patterns(void **state)
{
	static const char *const matching[] = { "total",	  "Cart.total", "Cart.*",
						"cart.py",	  "c*.py",	"shop/",
						"./shop/cart.py", "/srv/app",	"app/shop/",
						"*site*",	  "*/shop/*" };
	static const char *const others[] = { "tot",  "Cart",  "shop", "art.py",
					      "hop/", "/app/", "app*" };

	for (size_t index = 0; index < G_N_ELEMENTS(matching); index++)
		assert_true(counters_pattern_matches(matching[index], "Cart.total",
						     "/srv/app/site/app/shop/cart.py"));
	for (size_t index = 0; index < G_N_ELEMENTS(others); index++)
		assert_false(counters_pattern_matches(others[index], "Cart.total",
						      "/srv/app/shop/cart.py"));
	assert_true(counters_pattern_matches("Cart#total", "block in Shop::Cart#total", NULL));
	assert_true(
		counters_pattern_matches("Shop::*", "block (2 levels) in Shop::Cart#total", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(recursion_counts_once_and_is_right_at_any_instant,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_fiber_has_no_time_while_another_runs, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_full_ring_counts_what_it_drops, set_up,
						tear_down),
		cmocka_unit_test(the_map_agrees_with_glibs),
		cmocka_unit_test(patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
