#include "recording/text/label.h"

#include "recording/escape.h"

void label_append_location(const struct view *view, const struct frame *frame, const char *reserved,
			   GString *text)
{
	escape_append(text, view_frame_file(view, frame), reserved);
	if (frame->line && !view->no_lines)
		g_string_append_printf(text, ":%u", frame->line);
}

void label_append(const struct view *view, const struct frame *frame, const char *reserved,
		  GString *text)
{
	escape_append(text, view_frame_name(view, frame), reserved);
	if (frame->file) {
		g_string_append(text, " (");
		label_append_location(view, frame, reserved, text);
		g_string_append_c(text, ')');
	}
	if (frame->kind == FRAME_KERNEL && view->annotated && frame->name[0] != '[')
		g_string_append(text, "_[k]");
	if (frame->inlined_in && view->annotated)
		g_string_append(text, "_[i]");
}

char *label_script_stack(const struct recording *recording, uint32_t stack)
{
	static const struct view view = { .frames = VIEW_SCRIPT };
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	GString *text = g_string_new(NULL);

	view_stack(&view, recording, stack, frames);
	for (guint index = 0; index < frames->len; index++) {
		const struct frame *frame =
			recording_frame(recording, g_array_index(frames, uint32_t, index));

		if (frame_is_script(frame) || frame->flags & FRAME_CUTS_SCRIPT)
			label_append(&view, frame, ";",
				     g_string_append(text, text->len ? ";" : ""));
	}
	return g_string_free(text, false);
}

char *label_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		  const char *separator)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	GString *text = g_string_new(NULL);

	view_stack(view, recording, stack, frames);
	for (guint index = frames->len; index--;) {
		label_append(view,
			     recording_frame(recording, g_array_index(frames, uint32_t, index)), "",
			     text);
		g_string_append(text, index ? separator : "");
	}
	return g_string_free(text, false);
}

char *label_without_address(const char *name)
{
	const char *offset = g_strrstr(name, "+0x");

	return name[0] == '[' && offset && g_str_has_suffix(offset, "]")
		       ? g_strdup_printf("%.*s]", (int)(offset - name), name)
		       : g_strdup(name);
}
