/* The model, its transforms, views and text formats, from recordings made by hand. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "format/formats.h"
#include "recording/store/store.h"
#include "recording/transform/filter.h"
#include "recording/transform/merge.h"
#include "recording/transform/period.h"

/*
 * A stack from the root, a letter for each frame: n native, e engine, l loop, p script, k kernel;
 * N and S where native or script frames are cut. Frames are named by letter and position.
 */
static struct recording *recording_of(const char *comm, const char *letters)
{
	static const struct frame kinds[128] = {
		['n'] = { .kind = FRAME_NATIVE },
		['e'] = { .kind = FRAME_NATIVE, .flags = FRAME_INTERPRETER },
		['l'] = { .kind = FRAME_NATIVE, .flags = FRAME_INTERPRETER | FRAME_EVAL_LOOP },
		['p'] = { .kind = FRAME_SCRIPT },
		['k'] = { .kind = FRAME_KERNEL },
		['N'] = { .kind = FRAME_MARKER, .flags = FRAME_CUTS_NATIVE },
		['S'] = { .kind = FRAME_MARKER, .flags = FRAME_CUTS_SCRIPT },
	};
	struct recording *recording = recording_new();
	struct sample sample = { .count = 1 };

	for (const char *letter = letters; *letter; letter++) {
		g_autofree char *name = g_strdup_printf("%c%td", *letter, letter - letters);
		struct frame frame = kinds[(int)*letter];

		frame.name = name;
		sample.stack = recording_add_stack(recording, sample.stack,
						   recording_add_frame(recording, &frame));
	}
	/* Two threads of one name, whose lines must merge. */
	for (int tid = 1; tid <= 2; tid++) {
		sample.thread = recording_add_thread(recording, &(struct thread){ comm, 1, tid });
		recording_add_sample(recording, &sample);
	}
	return recording;
}

static void check(const struct format *format, struct view view, const char *comm,
		  const char *letters, const char *expected)
{
	struct recording *recording = recording_of(comm, letters);
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	format->write(&(struct report_options){ view }, recording, file);
	fclose(file);
	assert_string_equal(text, expected);
	free(text);
	recording_free(recording);
}

static void check_view(enum view_frames frames, const char *letters, const char *expected)
{
	check(&folded_format, (struct view){ .frames = frames }, "c", letters, expected);
}

static void views_choose_frames(void **state)
{
	check_view(VIEW_MIXED, "nelpenlpelk", "c;n0;e1;p3;n5;p7;e8;k10 2\n");
	check_view(VIEW_MIXED, "nel", "c;n0;e1;l2 2\n");
	check_view(VIEW_ALL, "nlpk", "c;n0;l1;p2;k3 2\n");
	check_view(VIEW_SCRIPT, "nlpk", "c;p2 2\n");
	check_view(VIEW_NATIVE, "nlpk", "c;n0;l1;k3 2\n");
}

static void a_cut_shows_only_where_frames_are_missing(void **state)
{
	check_view(VIEW_MIXED, "Nppn", "c;N0;p1;p2;n3 2\n");
	check_view(VIEW_SCRIPT, "Nppn", "c;p1;p2 2\n");
	check_view(VIEW_MIXED, "nlSpn", "c;S2;p3;n4 2\n");
	check_view(VIEW_NATIVE, "nlSpn", "c;n0;l1;n4 2\n");
}

static void names_cannot_break_a_format(void **state)
{
	check(&folded_format, (struct view){ 0 }, "a;b\n\033\xff\xc2\x9b\xe4\xb8\x96 12", "",
	      "a\\x3bb\\x0a\\x1b\\xff\\u009b\xe4\xb8\x96\\x2012 2\n");
}

static void text_puts_script_frames_under_their_loop(void **state)
{
	check(&text_format, (struct view){ .frames = VIEW_ALL, .delimited = true }, "c", "Nplppk",
	      "\n    k5\n    --\n    l2\n      [ (p4) ]\n      [ (p3) ]\n      [ (p1) ]\n    N0\n"
	      "    -                c (1)\n        2\n\n");
}

static const struct language lua = { "lua", "Lua", "#123456", "Big Lock" };

/* Adds a sample whose mapping, process, tags and task all bear `number`. */
static void add_numbered(struct recording *recording, int number)
{
	g_autofree char *text = g_strdup_printf("n%d", number);
	struct file_mapping mapping = { text, "ab12", 0x1000, 0x2000, 0x400 };
	struct process_info process = { number, 7, text, "c0ffee", "shop" };
	struct tag tags[] = { { "route", text }, { "job", "mail" } };
	struct frame script = { "handle", .language = &lua, .kind = FRAME_SCRIPT };
	struct frame native = { "inflate", .mapping = &mapping };
	struct sample sample = {
		.thread = recording_add_thread(recording,
					       &(struct thread){ "t", number, 1, &process, text }),
		.stack = recording_add_stack(recording, STACK_EMPTY,
					     recording_add_frame(recording, &script)),
		.count = number,
		.tags = recording_add_tags(recording, tags, G_N_ELEMENTS(tags)),
		.task = recording_add_task(recording,
					   &(struct task_info){ text, "coroutine", number }),
	};

	sample.stack = recording_add_stack(recording, sample.stack,
					   recording_add_frame(recording, &native));
	recording_add_sample(recording, &sample);
}

static struct recording *numbered(int first, int last)
{
	struct recording *recording = recording_new();

	for (int number = first; number <= last; number++)
		add_numbered(recording, number);
	recording_seal_samples(recording);
	return recording;
}

/* The recording must have what numbered() makes, and nothing else. */
static void check_numbered(const struct recording *recording, int first, int last)
{
	assert_int_equal(recording->samples->len, last - first + 1);
	assert_int_equal(intern_table_end(&recording->mappings), last - first + 2);
	assert_int_equal(intern_table_end(&recording->processes), last - first + 2);
	assert_int_equal(intern_table_end(&recording->tag_sets), last - first + 2);
	assert_int_equal(intern_table_end(&recording->tasks), last - first + 2);
	for (int number = first; number <= last; number++) {
		g_autofree char *text = g_strdup_printf("n%d", number);
		const struct sample *sample = recording_sample(recording, number - first);
		const struct thread *thread = recording_thread(recording, sample->thread);
		const struct stack *stack = recording_stack(recording, sample->stack);
		const struct file_mapping *mapping =
			recording_frame(recording, stack->frame)->mapping;
		const struct frame *script = recording_frame(
			recording, recording_stack(recording, stack->caller)->frame);
		const struct tag_set *set = recording_tags(recording, sample->tags);
		const struct task_info *task = recording_task(recording, sample->task);
		g_autofree char *found =
			g_strjoin(" ", mapping->path, mapping->build_id, thread->script_name,
				  thread->process->name, thread->process->container_id,
				  thread->process->service, set->tags[0].value, set->tags[1].value,
				  task->name, task->kind, frame_kind_name(script),
				  script->language->lock_name, NULL);
		g_autofree char *expected = g_strdup_printf(
			"%s ab12 %s %s c0ffee shop mail %s %s coroutine lua Big Lock", text, text,
			text, text, text);

		assert_string_equal(found, expected);
		assert_true(mapping->start == 0x1000 && mapping->end == 0x2000 &&
			    mapping->offset == 0x400);
		assert_true(thread->process->pid == number && thread->process->start_ns == 7);
		assert_int_equal(task->id, number);
	}
}

static void only_samples_with_equal_tags_and_tasks_merge(void **state)
{
	g_autoptr(Recording) recording = recording_new();
	const struct tag tags[] = { { "a", "1" }, { "b", "2" }, { "a", "1" } };
	uint32_t task = recording_add_task(recording, &(struct task_info){ "main" });

	recording_add_sample(recording, &(struct sample){ .count = 1 });
	recording_add_sample(recording, &(struct sample){ .count = 1, .task = task });
	for (int first = 0; first < 2; first++)
		recording_add_sample(
			recording,
			&(struct sample){ .count = 1,
					  .tags = recording_add_tags(recording, tags + first, 2) });
	recording_seal_samples(recording);
	assert_int_equal(recording->samples->len, 3);
	assert_int_equal(recording_sample(recording, 2)->count, 2);
}

static void a_process_is_its_pid_and_start_time(void **state)
{
	g_autoptr(Recording) recording = recording_new();
	const struct process_info *shell =
		recording_add_process(recording, &(struct process_info){ 5, 1, "sh", "c0ffee" });

	assert_ptr_equal(recording_add_process(recording, &(struct process_info){ 5, 1, "app" }),
			 shell);
	assert_string_equal(shell->name, "app");
	assert_string_equal(shell->container_id, "c0ffee");
	assert_ptr_not_equal(
		recording_add_process(recording, &(struct process_info){ 5, 2, "app" }), shell);
}

static void a_filter_chooses_by_tag(void **state)
{
	g_autoptr(Recording) whole = numbered(1, 4);
	g_autoptr(GRegex) value = g_regex_new("n[23]", 0, 0, NULL);
	g_autoptr(Recording) part = filter_apply(
		&(struct filter){ .tags = &(struct tag_filter){ "route", value }, .tag_count = 1 },
		whole);

	g_clear_pointer(&whole, recording_free);
	check_numbered(part, 2, 3);
}

static void a_merge_keeps_details_and_adds_losses_by_code(void **state)
{
	g_autoptr(Recording) first = numbered(1, 2), second = numbered(3, 4);

	recording_add_loss(first, &(struct loss){ "full", "no room", .count = 1 });
	recording_add_loss(second, &(struct loss){ "full", "the buffer was full", .count = 2 });

	g_autoptr(Recording) whole = merge_begin(first);

	merge_add(whole, second);
	g_clear_pointer(&first, recording_free);
	g_clear_pointer(&second, recording_free);
	check_numbered(whole, 1, 4);
	assert_int_equal(whole->losses->len, 1);
	assert_int_equal(recording_loss_total(whole, LOSS_DROPPED), 3);
}

static void compaction_drops_what_earlier_periods_used(void **state)
{
	g_autoptr(Recording) recording = numbered(1, 3);
	g_autoptr(GArray) weights = g_array_new(false, false, sizeof(struct weight_range));
	g_autoptr(Recording) period = period_cut(recording, 0, weights);

	add_numbered(recording, 4);
	/* A frame outlives its last stack by one compaction. */
	for (int round = 0; round < 2; round++)
		compaction_end(compaction_begin(recording));
	check_numbered(period, 1, 3);
	check_numbered(recording, 4, 4);
}

static void *commit_staged(void *store)
{
	return store_commit_staged(store, NULL) ? store : NULL;
}

static void a_staged_commit_runs_while_the_recording_grows(void **state)
{
	g_autoptr(Recording) recording = numbered(1, 2);
	g_autofree char *path = NULL;

	close(g_file_open_tmp(NULL, &path, NULL));

	struct store *store = store_open(path, recording, &(struct store_contents){ 0 }, NULL);

	recording_add_process(recording, &(struct process_info){ 2, 7, "before exec" });
	store_stage(store, false);

	GThread *worker = g_thread_new("commit", commit_staged, store);

	recording_add_process(recording, &(struct process_info){ 2, 7, "n2" });
	add_numbered(recording, 3);
	recording_seal_samples(recording);
	assert_non_null(g_thread_join(worker));

	g_autoptr(Recording) early = store_read_file(path, NULL);

	assert_true(store_commit(store, true, NULL));
	store_close(store);

	g_autoptr(Recording) late = store_read_file(path, NULL);

	unlink(path);
	assert_int_equal(early->samples->len, 2);
	assert_string_equal(recording_thread(early, 1)->process->name, "before exec");
	check_numbered(late, 1, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(views_choose_frames),
		cmocka_unit_test(a_cut_shows_only_where_frames_are_missing),
		cmocka_unit_test(names_cannot_break_a_format),
		cmocka_unit_test(text_puts_script_frames_under_their_loop),
		cmocka_unit_test(only_samples_with_equal_tags_and_tasks_merge),
		cmocka_unit_test(a_process_is_its_pid_and_start_time),
		cmocka_unit_test(a_filter_chooses_by_tag),
		cmocka_unit_test(a_staged_commit_runs_while_the_recording_grows),
		cmocka_unit_test(a_merge_keeps_details_and_adds_losses_by_code),
		cmocka_unit_test(compaction_drops_what_earlier_periods_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
