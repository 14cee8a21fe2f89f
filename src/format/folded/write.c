/* Writes folded stacks: "comm;outermost;...;innermost COUNT". */

#include "format/formats.h"
#include "format/output/records.h"
#include "recording/escape.h"

#define RESERVED ";"

static void label(const struct view *view, const struct frame *frame, GString *text)
{
	label_append(view, frame, RESERVED, text);
}

/* flamegraph.pl would parse the end of "worker 1" as a second count, so escape the space. */
static void protect_final_number(GString *text)
{
	const char *space = strrchr(text->str, ' ');

	if (space && g_ascii_isdigit(space[1]) && !space[1 + strspn(space + 1, "0123456789.")]) {
		gssize at = space - text->str;

		g_string_insert(g_string_erase(text, at, 1), at, "\\x20");
	}
}

static void render(const struct view *view, const struct thread *thread,
		   const struct record_frame *frames, size_t count, GString *text)
{
	escape_append(text, thread->name, RESERVED);
	for (size_t index = 0; index < count; index++) {
		if (text->len)
			g_string_append(text, records_delimit(view, frames, index) ? ";-;" : ";");
		g_string_append(text, frames[index].label);
	}
	if (!text->len)
		g_string_append(text, view_no_frames.name);
	protect_final_number(text);
}

static void write_folded(const struct report_options *options, const struct recording *recording,
			 FILE *file)
{
	static const struct record_format format = { .label = label,
						     .render = render,
						     .before_count = " ",
						     .after_count = "\n",
						     .threads = SUMS_BY_NAME };

	records_write(&format, &options->view, recording, file);
}

const struct format folded_format = { .name = "folded",
				      .ending = ".folded",
				      .write = write_folded };
