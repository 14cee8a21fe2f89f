/* The process table and the symbolizer, on replayed events. */
#include "events.h"

#define CPU_MODE ((struct pipeline_options){ .modes = { cpu_mode_new(NS_PER_MS) } })

static void fork_child(u64 time_ns)
{
	struct fork_record record = { { LOG_FORK, 0, CHILD, time_ns }, PARENT };

	EVENT(record);
}

static void a_child_has_its_parents_code_until_its_exec(void **state)
{
	events_begin();
	fork_child(AT(10));
	events_header(LOG_EXEC, CHILD, AT(20));
	events_map(CHILD, g_str_hash, inner_function, AT(21), 2);
	/* Both samples arrive after the exec, and have the same address. */
	events_write_sample(events_sample(CHILD, AT(15), 0, STACK(inner_function)));
	events_write_sample(events_sample(CHILD, AT(25), 0, STACK(inner_function)));
	events_write_sample(events_sample(PARENT, AT(25), 0, STACK(inner_function)));

	g_autoptr(Recording) recording = events_finish(events_start(AT(30), CPU_MODE));

	assert_folded(recording, "app;g_str_hash 1\napp;inner_function 2");
}

static void code_that_is_mapped_over_keeps_its_name_in_earlier_samples(void **state)
{
	events_begin();
	events_map(PARENT, g_str_hash, inner_function, AT(20), 2);
	events_write_sample(events_sample(PARENT, AT(10), 0, STACK(inner_function)));
	events_write_sample(events_sample(PARENT, AT(30), 0, STACK(inner_function)));

	/*
	 * The kernel unwound this one by the rows of the old code, so its callers are not trusted.
	 */
	struct sample_record *stale =
		events_sample(PARENT, AT(30), 0, STACK(inner_function, outer_function));

	stale->table = 1;
	events_write_sample(stale);

	g_autoptr(Recording) recording = events_finish(events_start(AT(40), CPU_MODE));

	assert_folded(recording,
		      "app;[truncated];g_str_hash 1\napp;g_str_hash 1\napp;inner_function 1");
	assert_int_equal(loss_count(recording, PARTIAL_REMAPPED), 1);
}

static void an_address_outside_all_code_gets_no_name(void **state)
{
	events_begin();
	events_write_sample(events_sample(PARENT, AT(1), 0, STACK((void *)4096, outer_function)));

	g_autoptr(Recording) recording = events_finish(events_start(AT(2), CPU_MODE));

	assert_folded(recording, "app;outer_function;[unknown] 1");
}

static void frames_have_their_mapping_and_threads_their_process(void **state)
{
	events_begin();
	events_write_sample(events_sample(PARENT, AT(1), 0, STACK(inner_function)));

	g_autoptr(Recording) recording = events_finish(events_start(AT(2), CPU_MODE));
	const struct sample *sample = recording_sample(recording, 0);
	const struct frame *frame =
		recording_frame(recording, recording_stack(recording, sample->stack)->frame);
	g_autofree char *own_path = g_file_read_link("/proc/self/exe", NULL);

	assert_string_equal(frame->mapping->path, own_path);
	assert_int_equal(strlen(frame->mapping->build_id), 40);
	assert_int_equal(recording_thread(recording, sample->thread)->process->pid, PARENT);
}

static void on_start(void *log, struct process *process, const struct process *parent)
{
	g_string_append_printf(log, "start of %d; ", parent->pid);
}

static void on_exec(void *log, struct process *process)
{
	g_string_append(log, "exec; ");
}

static void on_process_exit(void *log, struct process *process)
{
	g_string_append(log, "exit; ");
}

static void on_remove(void *log, struct process *process, void *own)
{
	g_string_append_printf(log, "remove %s", (const char *)own);
}

static void a_process_outlives_its_exit_until_its_samples_have_come(void **state)
{
	static const struct process_observer observer = { .on_start = on_start,
							  .on_exec = on_exec,
							  .on_exit = on_process_exit,
							  .on_remove = on_remove };
	g_autoptr(GString) log = g_string_new(NULL);

	events_begin();
	fork_child(AT(1));
	events_describe(CHILD, 77, STACK(inner_function));
	events_header(LOG_EXEC, CHILD, AT(2));
	events_header(LOG_EXIT, CHILD, 0);
	events_header(LOG_SWEEP, 0, AT(3));
	events_count(CHILD, 77, 5);
	events_header(LOG_SWEEP, 0, AT(4));
	/* A later process with that id does not get its stacks. */
	fork_child(AT(5));
	events_count(CHILD, 77, 2);

	struct pipeline *pipeline = events_start(AT(6), CPU_MODE);
	unsigned int key = process_table_add_observer(pipeline->processes, &observer, log);

	events_step(pipeline);
	process_set_state(process_table_find(pipeline->processes, CHILD), key, "its state");
	events_step(pipeline);
	assert_string_equal(log->str,
			    "start of " G_STRINGIFY(PARENT) "; exec; exit; remove its state");
	assert_null(process_table_find(pipeline->processes, CHILD));
	process_table_remove_observer(pipeline->processes, key);

	g_autoptr(Recording) recording = events_finish(pipeline);

	assert_folded(recording, "app;inner_function 5");
	assert_int_equal(loss_count(recording, DROPPED_STACK_UNKNOWN), 2);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void a_child_that_ends_unread_after_its_exec_is_not_in_its_parents_service(void **state)
{
	/* No process has these ids, so /proc adds nothing. */
	enum {
		LAUNCHER = INT32_MAX - 1,
		LAUNCHED
	};
	struct process_table *table = process_table_new();
	struct process *parent = process_table_get(table, LAUNCHER);

	identity_parse_cgroups(&parent->identity, "0::/system.slice/cron.service\n");

	struct process *child = process_table_fork(table, LAUNCHED, parent, AT(1));
	struct process_info before = process_describe(child);

	assert_string_equal(before.service, "cron.service");
	process_table_exec(table, LAUNCHED, AT(2));
	assert_null(process_describe(child).service);
	assert_int_equal(process_describe(child).start_ns, before.start_ns);
	process_table_free(table);
}

static void cgroups_name_the_container_and_the_service(void **state)
{
	static const struct {
		const char *cgroups, *container, *service;
	} cases[] = {
		{ "0::/\n" },
		{ "0::/system.slice/nginx.service\n", NULL, "nginx.service" },
		{ "0::/user.slice/user-1000.slice/user@1000.service/app.slice/web.service\n", NULL,
		  "web.service" },
		{ "0::/system.slice/docker-" ID ".scope\n", ID },
		{ "12:cpu,cpuacct:/docker/" ID "\n1:name=systemd:/docker/" ID "\n", ID },
		{ "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" ID ".scope\n", ID },
		{ "0::/machine.slice/libpod-" ID ".scope/container\n", ID },
		{ "0::/machine.slice/libpod-conmon-" ID ".scope\n" },
		{ "0::/system.slice/docker-" ID ".scope/system.slice/cron.service\n", ID,
		  "cron.service" },
	};
	struct identity identity = { 0 };

	for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
		identity_parse_cgroups(&identity, cases[index].cgroups);
		assert_string_equal(identity.container ?: "", cases[index].container ?: "");
		assert_string_equal(identity.service ?: "", cases[index].service ?: "");
	}
	identity_clear(&identity);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_has_its_parents_code_until_its_exec),
		cmocka_unit_test(code_that_is_mapped_over_keeps_its_name_in_earlier_samples),
		cmocka_unit_test(an_address_outside_all_code_gets_no_name),
		cmocka_unit_test(frames_have_their_mapping_and_threads_their_process),
		cmocka_unit_test(a_process_outlives_its_exit_until_its_samples_have_come),
		cmocka_unit_test(
			a_child_that_ends_unread_after_its_exec_is_not_in_its_parents_service),
		cmocka_unit_test(cgroups_name_the_container_and_the_service),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
