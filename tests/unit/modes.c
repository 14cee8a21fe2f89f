/* The modes, on replayed events whose right answer is known to the microsecond. */
#include "events.h"
#include "mode/alloc/alloc.h"
#include "session/periods.h"

#define MODES(...) ((struct pipeline_options){ .modes = { __VA_ARGS__ } })
#define WORKER (PARENT + 100)

static void write_wait(u64 start_ns, u64 end_ns, u64 stack, u64 waker_stack)
{
	struct wait_record record = { { RECORD_WAIT, 0, PARENT, end_ns },
				      .thread = 1,
				      .tid = PARENT,
				      .comm = "app",
				      .wait = { start_ns, end_ns, stack, waker_stack, PARENT,
						WORKER, "worker", THREAD_SLEEPING } };

	EVENT(record);
}

static void write_times(enum threads_read occasion, u64 time_ns, struct thread_times times)
{
	struct thread_times_record record = { { RECORD_THREAD_TIMES, 0, PARENT, time_ns },
					      occasion,
					      times };

	record.times.pid = PARENT;
	strcpy(record.times.comm, "app");
	EVENT(record);
}

static void end_times(enum threads_read occasion, u64 time_ns)
{
	struct threads_read_record record = { { RECORD_THREADS_READ, .time_ns = time_ns },
					      occasion };

	EVENT(record);
}

static void every_sample_is_reported_or_counted_as_lost(void **state)
{
	struct loss_record loss = { { RECORD_LOSS }, DROPPED_NO_ROOM, 7 };

	events_begin();
	events_write_sample(
		events_sample(PARENT, AT(1), 77, STACK(inner_function, outer_function)));
	events_count(PARENT, 77, 9);
	events_count(PARENT, STACK_MISSED, 3);
	events_count(PARENT, STACK_IN_KERNEL, 2);
	events_count(PARENT, 78, 4);
	EVENT(loss);

	g_autoptr(Recording) recording =
		events_finish(events_start(AT(500), MODES(cpu_mode_new(NS_PER_MS))));

	assert_folded(
		recording,
		"app;[Missed User Stack] 3\napp;[kernel] 2\napp;outer_function;inner_function 10");
	assert_int_equal(recording->metadata.taken, 26);
	assert_int_equal(recording_loss_total(recording, LOSS_DROPPED), 11);
	assert_int_equal(loss_count(recording, MISSED_NO_ROOM), 3);
	assert_int_equal(recording->metadata.duration_ns, 500 * NS_PER_MS);
}

static void a_wait_is_split_among_slices_and_has_its_waker(void **state)
{
	struct pipeline_options options = MODES(off_cpu_mode_new(0, true));
	uint64_t by_slice[3] = { 0 };

	events_begin();
	events_describe(PARENT, 77, STACK(inner_function));
	events_describe(PARENT, 78, STACK(other_function));
	write_wait(AT(40), AT(105), 77, 78);
	options.config.slice_ns = 50 * NS_PER_MS;

	g_autoptr(Recording) recording = events_finish(events_start(AT(200), options));

	assert_folded(recording, "app;inner_function;[woken by worker];other_function 65000");
	for (guint index = 0; index < recording->samples->len; index++)
		by_slice[recording_sample(recording, index)->time_ns / options.config.slice_ns] +=
			recording_sample(recording, index)->count;
	assert_memory_equal(by_slice, ((uint64_t[]){ 10000, 50000, 5000 }), sizeof(by_slice));
	assert_int_equal(recording_unit(recording).kind, UNIT_OFF_CPU_US);
}

static void wall_time_is_two_modes_and_has_the_waits_that_never_end(void **state)
{
	struct blocked_thread blocked = { .thread = 2, .switches = 8, .state = THREAD_SLEEPING };

	events_begin();
	events_describe(PARENT, 77, STACK(inner_function));
	events_count(PARENT, 77, 30000);
	write_wait(AT(30), AT(100), 77, 0);
	events_snapshot(WORKER, START_NS, blocked, LOCK_NONE, STACK(other_function));
	/*
	 * The first has waited since before the start. The second began to wait after the
	 * snapshots.
	 */
	for (u64 thread = 2; thread <= 3; thread++)
		write_times(THREADS_AT_STOP, AT(100),
			    (struct thread_times){ .id = thread,
						   .tid = WORKER,
						   .switches = 8,
						   .state = THREAD_SLEEPING,
						   .wait.start_ns = thread == 2 ? 1 : AT(99) });
	end_times(THREADS_AT_STOP, AT(100));

	g_autoptr(Recording) recording = events_finish(
		events_start(AT(100), MODES(cpu_mode_new(NS_PER_MS), off_cpu_mode_new(0, false))));

	assert_folded(recording, "app;inner_function 100000\napp;other_function 100000");
	assert_int_equal(recording->metadata.taken, 200000);
	assert_int_equal(loss_count(recording, EVENTS_SHORT_WAITS), 1000);
	assert_int_equal(recording_unit(recording).kind, UNIT_WALL_US);
}

static void a_snapshot_stands_in_only_for_the_wait_that_it_saw(void **state)
{
	struct blocked_thread blocked = { .thread = 1, .state = THREAD_SLEEPING };
	const u64 undescribed = 78;

	events_begin();
	events_snapshot(PARENT, AT(20), blocked, LOCK_NONE, STACK(other_function));
	write_wait(AT(0), AT(3), 0, 0);
	write_wait(AT(3), AT(10), undescribed, 0);
	write_wait(AT(15), AT(50), undescribed, 0);
	write_wait(AT(50), AT(51), undescribed, 0);

	g_autoptr(Recording) recording =
		events_finish(events_start(AT(100), MODES(off_cpu_mode_new(0, false))));

	assert_folded(recording,
		      "app 3000\napp;[Missed User Stack] 8000\napp;other_function 35000");
}

static void a_stack_outlasts_periods_only_while_a_wait_has_it(void **state)
{
	struct periods periods = { .every_ns = NS_PER_SECOND };
	struct thread_times waiting = {
		.id = 1, .tid = PARENT, .state = THREAD_SLEEPING, .wait.stack = 77
	};

	events_begin();
	events_describe(PARENT, 77, STACK(inner_function));
	events_describe(PARENT, 78, STACK(other_function));
	for (u64 second = 1; second <= 5; second++) {
		write_times(THREADS_POLLED, AT(second * 1000), waiting);
		events_header(LOG_SWEEP, 0, AT(second * 1000));
	}
	write_wait(AT(5000), AT(5001), 77, 0);
	write_wait(AT(5001), AT(5003), 78, 0);

	struct pipeline *pipeline = events_start(AT(5500), MODES(off_cpu_mode_new(0, false)));

	for (int second = 1; second <= 5; second++)
		recording_free(periods_cut(&periods, pipeline).recording);
	periods_clear(&periods);

	g_autoptr(Recording) recording = events_finish(pipeline);

	assert_folded(recording, "app;[Missed User Stack] 2000\napp;inner_function 1000");
}

static void a_timeline_has_a_row_for_each_interval(void **state)
{
	struct usage_record usage = { { RECORD_USAGE, 0, PARENT },
				      4 * NS_PER_MS,
				      { .rss_bytes = 8192 } };
	struct thread_times main_thread = {
		.id = 1, .tid = PARENT, .since_ns = AT(0), .read_bytes = 100
	};
	struct thread_times ended = { .id = 2,
				      .tid = WORKER,
				      .start_ns = AT(5),
				      .since_ns = AT(15),
				      .state = THREAD_ENDED,
				      .state_ns[THREAD_RUNNING] = 10 * NS_PER_MS };

	events_begin();
	/* A thread that ends during an interval is reported once, by a poll. */
	write_times(THREADS_POLLED, AT(20), main_thread);
	write_times(THREADS_POLLED, AT(20), ended);
	EVENT(usage);
	end_times(THREADS_POLLED, AT(20));
	write_times(THREADS_AT_INTERVAL, AT(50), main_thread);
	EVENT(usage);
	end_times(THREADS_AT_INTERVAL, AT(50));
	main_thread = (struct thread_times){ .id = 1,
					     .tid = PARENT,
					     .since_ns = AT(60),
					     .state = THREAD_SLEEPING,
					     .state_ns[THREAD_RUNNING] = 60 * NS_PER_MS,
					     .read_bytes = 130,
					     .wait.start_ns = AT(60) };
	write_times(THREADS_AT_STOP, AT(80), main_thread);
	end_times(THREADS_AT_STOP, AT(80));

	g_autoptr(Recording) recording =
		events_finish(events_start(AT(80), MODES(timeline_mode_new(50 * NS_PER_MS, 0))));
	const struct interval *rows = (const void *)recording->timeline.intervals->data;

	assert_int_equal(recording->timeline.intervals->len, 2);
	assert_int_equal(rows[0].running_ns, 60 * NS_PER_MS);
	assert_int_equal(rows[0].threads, 2);
	assert_int_equal(rows[0].io_ns, 8 * NS_PER_MS);
	assert_int_equal(rows[0].rss_bytes, 8192);
	assert_int_equal(rows[1].length_ns, 30 * NS_PER_MS);
	assert_int_equal(rows[1].running_ns, 10 * NS_PER_MS);
	assert_int_equal(rows[1].read_bytes, 30);
}

static void a_dump_waits_for_running_threads_and_has_one_lock_holder(void **state)
{
	struct blocked_thread running = { .state = THREAD_RUNNING },
			      sleeping = { .state = THREAD_SLEEPING };
	bool is_done = false;

	events_begin();
	events_header(LOG_SWEEP, 0, AT(1));
	/* This one is too early, and is ignored. */
	events_write_sample(events_sample(PARENT, AT(1), 0, STACK(other_function)));
	events_header(LOG_SWEEP, 0, AT(2));
	events_snapshot(PARENT, START_NS, running, LOCK_NONE, NULL);
	events_snapshot(WORKER, START_NS, sleeping, LOCK_HELD, STACK(outer_function));
	events_snapshot(WORKER + 1, START_NS, sleeping, LOCK_AWAITED, STACK(other_function));
	events_snapshot(WORKER + 2, START_NS, running, LOCK_NONE, NULL);

	struct sample_record *sample = events_sample(PARENT, AT(3), 0, STACK(inner_function));

	sample->lock = LOCK_HELD;
	events_write_sample(sample);

	g_autoptr(Recording) recording =
		events_finish(events_start(AT(4), MODES(dump_mode_new(NS_PER_MS, &is_done))));

	assert_true(is_done);
	assert_folded(recording,
		      "app;inner_function 1\napp;other_function;[gil] 1\napp;outer_function 1");
	assert_true(timeline_lifetime(&recording->timeline, 0)->holds_gil);
	assert_false(timeline_lifetime(&recording->timeline, 1)->holds_gil);
	assert_int_equal(timeline_lifetime(&recording->timeline, 2)->activity, ACTIVITY_GIL);
	assert_int_equal(loss_count(recording, EVENTS_THREADS_UNREAD), 1);
}

static void write_heap(enum heap_event event, u64 time_ns, u64 address, u64 size, u64 stack)
{
	struct heap_record record = { { RECORD_HEAP, 0, PARENT, time_ns },
				      address,
				      size,
				      .event = event,
				      .tid = PARENT,
				      .stack = stack,
				      .comm = "app" };

	EVENT(record);
}

static void alloc_tells_what_was_allocated_from_what_stays(void **state)
{
	static const char *const expected[] = {
		[HEAP_ALLOCATED_BYTES] = "app;inner_function 300\napp;other_function 5000",
		[HEAP_LIVE_BYTES] = "app;inner_function 200",
		[HEAP_PEAK_BYTES] = "app;inner_function 100\napp;other_function 5000",
	};

	for (enum heap_measure measure = 0; measure < HEAP_MEASURES; measure++) {
		struct alloc_options options = { .measure = measure, .live_blocks = 10 };

		events_begin();
		events_describe(PARENT, 77, STACK(inner_function));
		events_describe(PARENT, 78, STACK(other_function));
		write_heap(HEAP_ALLOCATED, AT(1), 0x1000, 100, 77);
		write_heap(HEAP_ALLOCATED, AT(2), 0x2000, 5000, 78);
		write_heap(HEAP_FREED, AT(3), 0x2000, 0, 0);
		write_heap(HEAP_FREED, AT(4), 0x1000, 0, 0);
		write_heap(HEAP_ALLOCATED, AT(5), 0x1000, 200, 77);

		g_autoptr(Recording) recording =
			events_finish(events_start(AT(6), MODES(alloc_mode_new(&options))));

		assert_folded(recording, expected[measure]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_sample_is_reported_or_counted_as_lost),
		cmocka_unit_test(a_wait_is_split_among_slices_and_has_its_waker),
		cmocka_unit_test(wall_time_is_two_modes_and_has_the_waits_that_never_end),
		cmocka_unit_test(a_snapshot_stands_in_only_for_the_wait_that_it_saw),
		cmocka_unit_test(a_stack_outlasts_periods_only_while_a_wait_has_it),
		cmocka_unit_test(a_timeline_has_a_row_for_each_interval),
		cmocka_unit_test(a_dump_waits_for_running_threads_and_has_one_lock_holder),
		cmocka_unit_test(alloc_tells_what_was_allocated_from_what_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
