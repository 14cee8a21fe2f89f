/* The limit on the processes whose source files are read. */
#include "symbolize/sources.h"

#include "events.h"

#define PROCESS_COUNT 3000

static void files_of_processes_beyond_the_limit_are_counted_once(void **state)
{
	events_begin();

	struct pipeline *pipeline = events_start(
		AT(1), (struct pipeline_options){ .modes = { cpu_mode_new(NS_PER_MS) } });
	struct sources *sources = sources_new(pipeline->recording, pipeline->processes, false);

	for (pid_t pid = CHILD; pid < CHILD + PROCESS_COUNT; pid++) {
		sources_note_process(sources, pid, START_NS, 0, 0);
		sources_want(sources, pid, pid == CHILD ? "/app/first.py" : "/app/worker.py");
	}
	sources_want(sources, CHILD + PROCESS_COUNT - 1, "/app/last.py");
	sources_free(sources);

	g_autoptr(Recording) recording = events_finish(pipeline);

	assert_int_equal(loss_count(recording, EVENTS_SOURCES_UNFOLLOWED), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_of_processes_beyond_the_limit_are_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
