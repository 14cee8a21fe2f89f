/* However long a timeline gets, it stays bounded and keeps every thread's time. */
#include "unit.h"

#include "recording/timeline.h"

#define THREADS 200
#define INTERVAL_NS 50000000ULL
#define INTERVALS 6000

static void spans_get_coarser_and_lose_no_time(void **state)
{
	uint64_t ends[THREADS] = { 0 }, running_ns = 0;
	struct timeline timeline;

	timeline_init(&timeline);
	g_array_set_size(timeline.lifetimes, THREADS);
	for (uint64_t interval = 0; interval < INTERVALS; interval++) {
		for (uint32_t lifetime = 0; lifetime < THREADS; lifetime++)
			timeline_add_span(
				&timeline,
				&(struct thread_span){
					interval * INTERVAL_NS,
					{ lifetime, [ACTIVITY_SLEEPING] = INTERVAL_NS - lifetime },
					lifetime });
		if (interval % 18 == 0)
			timeline_seal(&timeline);
		assert_in_range(timeline.spans->len, 1, 200000);
	}
	for (guint index = 0; index < timeline.spans->len; index++) {
		const struct thread_span *span = timeline_span(&timeline, index);

		assert_int_equal(span->start_ns, ends[span->lifetime]);
		ends[span->lifetime] += thread_span_length_ns(span);
		running_ns += span->ns[ACTIVITY_RUNNING];
	}
	assert_int_equal(ends[THREADS - 1], INTERVALS * INTERVAL_NS);
	assert_int_equal(running_ns, (uint64_t)INTERVALS * THREADS * (THREADS - 1) / 2);
	timeline_clear(&timeline);
}

static void the_longest_waits_stay(void **state)
{
	struct timeline timeline;
	guint longer = 0;

	timeline_init(&timeline);
	for (uint64_t index = 0; index < 1000000; index++)
		timeline_add_wait(&timeline, &(struct thread_wait){ .end_ns = index % 1000 });
	for (uint64_t length_ns = timeline.min_wait_ns; length_ns < 1000; length_ns++)
		longer += 1000;
	assert_in_range(timeline.waits->len, 100000, 200000);
	assert_int_equal(timeline.waits->len, longer);
	timeline_clear(&timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_get_coarser_and_lose_no_time),
		cmocka_unit_test(the_longest_waits_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
