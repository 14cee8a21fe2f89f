/* What people are told of amounts, losses and notes. */
#include "unit.h"

#include "format/output/describe.h"
#include "format/output/stable_text.h"
#include "recording/losses.h"
#include "recording/text/alert.h"
#include "recording/text/loss_wording.h"
#include "recording/trace_losses.h"

static void check(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	g_free(text);
}

static struct recording *recording_of(enum recording_kind kind, enum unit_kind unit, int threads,
				      uint64_t count_each)
{
	struct recording *recording = recording_new();

	recording->metadata.kind = kind;
	recording->metadata.complete = true;
	recording_set_unit(recording, unit);
	for (int tid = 1; tid <= threads; tid++) {
		uint32_t thread = recording_add_thread(recording, &(struct thread){ "a", 1, tid });

		recording_add_sample(recording,
				     &(struct sample){ .thread = thread, .count = count_each });
	}
	recording_update_taken(recording);
	return recording;
}

static void amounts_have_units(void **state)
{
	check(amount_in_unit(unit_of_kind(UNIT_SAMPLES), 1), "1 sample");
	check(amount_in_unit(unit_of_kind(UNIT_SAMPLES), 999), "999 samples");
	check(amount_in_unit(unit_of_kind(UNIT_OBJECTS), 1234567), "1,234,567 objects");
	check(amount_in_unit(unit_of_kind(UNIT_WALL_US), 6110473), "6.11 s");
	check(amount_in_unit(unit_of_kind(UNIT_SELF_NS), 0), "0 s");
	check(amount_in_unit(unit_of_kind(UNIT_LIVE_BYTES), 95 << 20), "95 MiB");
	check(amount_in_unit(unit_by_name("delay milliseconds"), 12), "12.0 ms");
	check(amount_in_unit(unit_by_name("arg2 units"), 4096), "4,096 arg2 units");
	check(amount_counted(2, "process"), "2 processes");
}

static void only_all_or_nothing_is_shown_as_such(void **state)
{
	check(amount_share(0, 0), "0%");
	check(amount_share(1, 100000), "<0.1%");
	check(amount_share(12, 1000), "1.2%");
	check(amount_share(371, 1000), "37%");
	check(amount_share(99999, 100000), "99.9%");
	check(amount_share(7, 7), "100%");
}

static void totals_differ_for_people_and_scripts(void **state)
{
	g_autoptr(Recording) wall = recording_of(RECORDING_PROFILE, UNIT_WALL_US, 3, 2036824);
	g_autoptr(Recording) one = recording_of(RECORDING_PROFILE, UNIT_SAMPLES, 1, 1);

	wall->metadata.duration_ns = 2040000000;
	check(describe_totals(wall), "6.11 s of wall time across 3 threads in 2.0 s");
	check(stable_text_totals(wall), "6110472 wall microseconds in 2.0 s");
	check(describe_totals(one), "1 sample");
	check(stable_text_totals(one), "1 samples");
}

static void check_loss(enum recording_kind kind, enum unit_kind unit, enum capture_loss loss,
		       uint64_t count, const char *start)
{
	g_autoptr(Recording) recording = recording_of(kind, unit, 1, 1000000);

	losses_add(recording, loss, count);

	g_autoptr(GPtrArray) lines = describe_warnings(recording);

	check(g_strndup(lines->pdata[0], strlen(start)), start);
}

static void a_loss_is_in_the_unit_that_it_was_counted_in(void **state)
{
	check_loss(RECORDING_PROFILE, UNIT_SAMPLES, PARTIAL_NO_ROW, 12000,
		   "1.2% of the samples (12,000) have an incomplete stack: some native code");
	check_loss(RECORDING_PROFILE, UNIT_WALL_US, PARTIAL_NO_ROW, 38412,
		   "3.8% of the wall time (38.4 ms) has an incomplete stack: ");
	check_loss(RECORDING_PROFILE, UNIT_OFF_CPU_US, EVENTS_SHORT_WAITS, 1500,
		   "1.50 ms of waiting is left out");
	check_loss(RECORDING_ALLOC, UNIT_LIVE_BYTES, PARTIAL_TOO_DEEP, 1, "1 stack is incomplete");
	check_loss(RECORDING_DUMP, UNIT_SAMPLES, EVENTS_THREADS_UNREAD, 1,
		   "1 thread has no stack, because it exited");
	check_loss(RECORDING_PROFILE, UNIT_SAMPLES, EVENTS_THROTTLED, 2000,
		   "The kernel throttled sampling 2,000 times, so samples are missing. Lower -F.");
}

static void what_matters_comes_first(void **state)
{
	static const struct {
		enum warning_level level;
		const char *start;
	} expected[] = { { WARNING_ALERT, "Aimed at try: rm" },
			 { WARNING_MAJOR, "30%" },
			 { WARNING_MAJOR, "2.0%" },
			 { WARNING_NOTE, "A note." },
			 { WARNING_MINOR, "0.1%" },
			 { WARNING_MINOR, "Up to 3 frames" } };
	g_autoptr(Recording) recording = recording_of(RECORDING_PROFILE, UNIT_SAMPLES, 1, 1000);

	losses_add(recording, EVENTS_NAME_MAYBE_STALE, 3);
	losses_add(recording, PARTIAL_SCRIPT_EARLY, 1);
	losses_add(recording, PARTIAL_NO_ROW, 20);
	losses_add(recording, PARTIAL_IN_KERNEL, 300);
	recording_add_note(recording, "A note.");
	alert_add(recording, "Aimed at Try: rm", "transect profile --children -p 1");

	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	const struct warning *warning = (const void *)warnings->data;

	assert_int_equal(warnings->len, G_N_ELEMENTS(expected));
	assert_string_equal(warning->command, "transect profile --children -p 1");
	for (size_t index = 0; index < G_N_ELEMENTS(expected); index++, warning++) {
		assert_int_equal(warning->level, expected[index].level);
		assert_true(g_str_has_prefix(warning->text, expected[index].start));
	}
}

static void every_loss_has_plain_words(void **state)
{
	g_autoptr(Recording) recording = recording_of(RECORDING_PROFILE, UNIT_SAMPLES, 1, 10);

	for (enum capture_loss loss = 0; loss < CAPTURE_LOSSES; loss++)
		losses_add(recording, loss, 1);
	for (size_t index = 0; languages[index]; index++) {
		const struct trace_texts *texts = languages[index]->trace_texts;

		recording_add_runtime(recording, texts ? texts->runtime_prefix : "");
		for (unsigned int kind = 0; kind < TRACE_LOSSES; kind++)
			trace_losses_add(recording, kind, 1);
	}
	assert_true(recording->losses->len > CAPTURE_LOSSES);
	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);
		g_autofree char *text = loss_wording_describe(recording, loss);

		if (!loss_wording_find(loss->code) || strpbrk(text, "{|}#@") ||
		    !g_str_has_suffix(text, "."))
			fail_msg("%s: %s", loss->code, text);
	}
}

static void an_unknown_loss_keeps_its_reason(void **state)
{
	g_autoptr(Recording) recording = recording_of(RECORDING_PROFILE, UNIT_SAMPLES, 1, 10);
	struct loss loss = { "new", "#1 {things} lost", "Do this.", LOSS_EVENTS, 1200 };

	check(loss_wording_describe(recording, &loss), "1,200 #1 {things} lost. Do this.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(amounts_have_units),
		cmocka_unit_test(only_all_or_nothing_is_shown_as_such),
		cmocka_unit_test(totals_differ_for_people_and_scripts),
		cmocka_unit_test(a_loss_is_in_the_unit_that_it_was_counted_in),
		cmocka_unit_test(what_matters_comes_first),
		cmocka_unit_test(every_loss_has_plain_words),
		cmocka_unit_test(an_unknown_loss_keeps_its_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
