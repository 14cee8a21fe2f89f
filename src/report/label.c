#include "report/label.h"

#include "recording/escape.h"

void label_append_place(const struct view *view, const struct frame *frame, const char *reserved,
			GString *text)
{
	escape_append(text, frame->file, reserved);
	if (frame->line && !view->no_lines)
		g_string_append_printf(text, ":%u", frame->line);
}

void label_append(const struct view *view, const struct frame *frame, const char *reserved,
		  GString *text)
{
	escape_append(text, frame->name, reserved);
	if (frame->file) {
		g_string_append(text, " (");
		label_append_place(view, frame, reserved, text);
		g_string_append_c(text, ')');
	}
	if (frame->kind == FRAME_KERNEL && view->annotated && frame->name[0] != '[')
		g_string_append(text, "_[k]");
	if (frame->inlined_in && view->annotated)
		g_string_append(text, "_[i]");
}
