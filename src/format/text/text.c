/* Text in the layout of BCC's profile: a record for each stack, innermost frame first. */
#include <inttypes.h>

#include "format/output/records.h"
#include "format/text/dump.h"
#include "format/text/fitted_table.h"
#include "format/text/summary_tables.h"
#include "format/text/text_table.h"
#include "format/text/timeline.h"

static void label_with_address(const struct view *view, const struct frame *frame, GString *text)
{
	g_string_append_printf(text, "0x%-16" PRIx64 " ", frame->address);
	g_string_append(text, frame->name);
	if (frame->inlined_in)
		g_string_append(text, " (inlined)");
	else
		g_string_append_printf(text, "+0x%x", frame->offset);
	if (frame->kind == FRAME_KERNEL && view->annotated)
		g_string_append(text, "_[k]");
	if (frame->module) {
		g_string_append(text, " [");
		g_string_append(text, frame->module);
		g_string_append_c(text, ']');
	}
	if (frame->file) {
		g_string_append(text, " (");
		label_append_location(view, frame, "", text);
		g_string_append_c(text, ')');
	}
}

static void label_script_frame(const struct view *view, const struct frame *frame, GString *text)
{
	g_string_append(text, "  [ ");
	if (frame->file) {
		label_append_location(view, frame, "", text);
		g_string_append_c(text, ' ');
	}
	g_string_append_c(text, '(');
	g_string_append(text, frame->name);
	g_string_append(text, ") ]");
}

static void label(const struct view *view, const struct frame *frame, GString *text)
{
	g_string_append(text, "    ");
	if (view->frames == VIEW_ALL && frame_is_script(frame))
		label_script_frame(view, frame, text);
	else if (view->addresses && frame->address)
		label_with_address(view, frame, text);
	else
		label_append(view, frame, "", text);
	g_string_append_c(text, '\n');
}

static void render(const struct view *view, const struct thread *thread,
		   const struct record_frame *frames, size_t count, GString *text)
{
	while (count) {
		size_t run = count;

		while (view->frames == VIEW_ALL && run && frame_is_script(frames[run - 1].frame))
			run--;

		/* Script frames go under their caller, the interpreter frame that runs them. */
		bool has_lead =
			run == count || (run && frames[run - 1].frame->kind == FRAME_NATIVE);

		if (has_lead)
			g_string_append(text, frames[run - 1].label);
		while (count > run)
			g_string_append(text, frames[--count].label);
		count -= has_lead;
		if (records_delimit(view, frames, count))
			g_string_append(text, "    --\n");
	}
	g_string_append_printf(text, "    %-16s ", "-");
	g_string_append(text, thread->name);
	g_string_append_printf(text, " (%d)\n", thread->pid);
}

static void write_timeline(const struct report_options *options, const struct recording *recording,
			   FILE *file)
{
	struct timeline_rows rows = { .for_people = options->for_people };

	if (!options->no_heading)
		timeline_text_write_rows(&rows, recording, file);
	timeline_rows_clear(&rows);
	if (!options->for_people) {
		timeline_text_write_threads(recording, file);
		return;
	}

	g_autoptr(Table) threads = timeline_text_thread_table(recording, options->rows);

	fputc('\n', file);
	fitted_table_write(options, recording, "threads", threads, file);
}

static void write_table_for_people(const struct report_options *options,
				   const struct recording *recording, FILE *file)
{
	g_autoptr(Table) table = g_str_equal(options->table, "threads")
					 ? timeline_text_thread_table(recording, options->rows)
					 : table_of_recording(options, recording);

	fitted_table_write(options, recording, options->table, table, file);
}

static void write_text(const struct report_options *options, const struct recording *recording,
		       FILE *file)
{
	static const struct record_format format = { .label = label,
						     .render = render,
						     .before_count = "        ",
						     .after_count = "\n\n",
						     .threads = SUMS_BY_PROCESS };

	if (options->table && options->for_people) {
		write_table_for_people(options, recording, file);
		return;
	}
	if (options->table) {
		text_table_write(options, recording, file);
		return;
	}
	if (options->as_dump && options->for_people) {
		dump_write_groups(&options->view, recording, file);
		return;
	}
	if (options->as_dump) {
		dump_write_text(&options->view, recording, file);
		return;
	}
	if (recording->metadata.heading && !options->no_heading)
		fprintf(file, "%s\n", recording->metadata.heading);
	if (recording_is(recording, RECORDING_TIMELINE)) {
		write_timeline(options, recording, file);
	} else if (recording_is(recording, RECORDING_TRACE)) {
		summary_text_write(options, recording, file);
	} else if (recording_is(recording, RECORDING_ALLOC)) {
		summary_text_write_heap(options, recording, file);
	} else {
		fputc('\n', file);
		records_write(&format, &options->view, recording, file);
		text_table_write_weights(recording, file);
	}
}

const struct format text_format = { .name = "text",
				    .ending = ".txt",
				    .write = write_text,
				    .write_comparison = text_table_write_comparison,
				    .traits = FORMAT_TABLE };
