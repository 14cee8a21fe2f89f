#include "report/view.h"

#include "report/escape.h"

#define NO_FRAME G_MAXUINT32

static uint32_t *frame_ids(const GArray *frames)
{
	return (uint32_t *)(void *)frames->data;
}

static bool shows(const struct view *view, const struct frame *frame)
{
	if (frame_is_script(frame) || frame->flags & FRAME_CUTS_SCRIPT)
		return view->frames != VIEW_NATIVE;
	if (frame->kind == FRAME_MARKER && !(frame->flags & FRAME_CUTS_NATIVE))
		return true;
	return view->frames != VIEW_SCRIPT;
}

/* Lists the frames of the layers shown, innermost first. A mark of truncation comes last. */
static void select_layers(const struct view *view, const struct recording *recording,
			  uint32_t stack, GArray *frames)
{
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		uint32_t id = recording_stack(recording, stack)->frame;
		const struct frame *frame = recording_frame(recording, id);

		if (!shows(view, frame))
			continue;
		g_array_append_val(frames, id);
		for (id = frame->inlined_in; id--; id = recording_frame(recording, id)->inlined_in)
			g_array_append_val(frames, id);
		/* What lies outside a gap would seem to have called what lies inside it. */
		if (frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT))
			break;
	}
}

/* Drops the interpreter's frames between script frames, and its evaluation loop anywhere. */
static void hide_engine(const struct recording *recording, GArray *frames)
{
	uint32_t *ids = frame_ids(frames);
	guint first = NO_FRAME, last = 0, kept = 0;

	for (guint index = 0; index < frames->len; index++) {
		if (frame_is_script(recording_frame(recording, ids[index]))) {
			first = MIN(first, index);
			last = index;
		}
	}
	if (first == NO_FRAME)
		return;
	for (guint index = 0; index < frames->len; index++) {
		uint32_t hidden = first < index && index < last ? FRAME_ENGINE : FRAME_LOOP;

		if (!(recording_frame(recording, ids[index])->flags & hidden))
			ids[kept++] = ids[index];
	}
	g_array_set_size(frames, kept);
}

void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames)
{
	g_array_set_size(frames, 0);
	select_layers(view, recording, stack, frames);
	if (view->frames == VIEW_MIXED)
		hide_engine(recording, frames);
	if (view->depth && frames->len > view->depth)
		g_array_set_size(frames, view->depth);

	uint32_t *ids = frame_ids(frames);

	for (guint low = 0, high = frames->len; low + 1 < high; low++, high--) {
		uint32_t id = ids[low];

		ids[low] = ids[high - 1];
		ids[high - 1] = id;
	}
}

void view_append_place(const struct view *view, const struct frame *frame, const char *reserved,
		       GString *text)
{
	escape_append(text, frame->file, reserved);
	if (frame->line && !view->no_lines)
		g_string_append_printf(text, ":%u", frame->line);
}

void view_append_label(const struct view *view, const struct frame *frame, const char *reserved,
		       GString *text)
{
	escape_append(text, frame->name, reserved);
	if (frame->file) {
		g_string_append(text, " (");
		view_append_place(view, frame, reserved, text);
		g_string_append_c(text, ')');
	}
	if (frame->kind == FRAME_KERNEL && view->annotated && frame->name[0] != '[')
		g_string_append(text, "_[k]");
	if (frame->inlined_in && view->annotated)
		g_string_append(text, "_[i]");
}
