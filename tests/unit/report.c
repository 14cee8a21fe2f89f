/* Views and text formats, from recordings made by hand. */
#include "unit.h"

#include <stdlib.h>

#include "format/formats.h"

/*
 * A stack from the root, a letter for each frame: n native, e engine, l loop, p Python, k kernel;
 * N and S where native or script frames are cut. Frames are named by letter and position.
 */
static struct recording *recording_of(const char *comm, const char *letters)
{
	static const struct frame kinds[128] = {
		['n'] = { .kind = FRAME_NATIVE },
		['e'] = { .kind = FRAME_NATIVE, .flags = FRAME_ENGINE },
		['l'] = { .kind = FRAME_NATIVE, .flags = FRAME_ENGINE | FRAME_LOOP },
		['p'] = { .kind = FRAME_PYTHON },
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(views_choose_frames),
		cmocka_unit_test(a_cut_shows_only_where_frames_are_missing),
		cmocka_unit_test(names_cannot_break_a_format),
		cmocka_unit_test(text_puts_script_frames_under_their_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
