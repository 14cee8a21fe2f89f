#include "recording/view.h"

const struct frame view_no_frames = { .name = "[no frames]", .kind = FRAME_MARKER };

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
	bool in_gap = false;

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		uint32_t id = recording_stack(recording, stack)->frame;
		const struct frame *frame = recording_frame(recording, id);

		in_gap &= !(frame->flags & FRAME_WAKER);
		if (in_gap || !shows(view, frame))
			continue;
		g_array_append_val(frames, id);
		for (id = frame->inlined_in; id--; id = recording_frame(recording, id)->inlined_in)
			g_array_append_val(frames, id);
		/* What lies outside a gap would seem to have called what lies inside it. */
		in_gap = frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT);
	}
}

/* Marks one thread's frames from `first` on, and returns where they end. */
static guint mark_thread(const struct recording *recording, const GArray *frames, guint first,
			 bool *marks)
{
	guint end = first, first_script = G_MAXUINT, last_script = 0;

	for (; end < frames->len; end++) {
		const struct frame *frame = recording_frame(recording, frame_ids(frames)[end]);

		if (end > first && frame->flags & FRAME_WAKER)
			break;
		if (frame_is_script(frame)) {
			first_script = MIN(first_script, end);
			last_script = end;
		}
	}
	for (guint index = first; index < end; index++) {
		bool between = first_script < index && index < last_script;

		marks[index] = first_script <= last_script &&
			       recording_frame(recording, frame_ids(frames)[index])->flags &
				       (between ? FRAME_ENGINE : FRAME_LOOP);
	}
	return end;
}

bool *view_mark_plumbing(const struct recording *recording, const GArray *frames)
{
	bool *marks = g_new0(bool, frames->len + 1);

	for (guint first = 0; first < frames->len;)
		first = mark_thread(recording, frames, first, marks);
	return marks;
}

static void hide_plumbing(const struct recording *recording, GArray *frames)
{
	g_autofree bool *hidden = view_mark_plumbing(recording, frames);
	uint32_t *ids = frame_ids(frames);
	guint kept = 0;

	for (guint index = 0; index < frames->len; index++)
		if (!hidden[index])
			ids[kept++] = ids[index];
	g_array_set_size(frames, kept);
}

void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames)
{
	g_array_set_size(frames, 0);
	select_layers(view, recording, stack, frames);
	if (view->frames == VIEW_MIXED)
		hide_plumbing(recording, frames);
	if (view->depth && frames->len > view->depth)
		g_array_set_size(frames, view->depth);

	uint32_t *ids = frame_ids(frames);

	for (guint low = 0, high = frames->len; low + 1 < high; low++, high--) {
		uint32_t id = ids[low];

		ids[low] = ids[high - 1];
		ids[high - 1] = id;
	}
}

const char *view_frames_name(enum view_frames frames)
{
	static const char *const names[VIEW_KINDS] = {
		[VIEW_MIXED] = "mixed",
		[VIEW_ALL] = "all",
		[VIEW_SCRIPT] = "script",
		[VIEW_NATIVE] = "native",
	};

	return names[frames];
}

bool view_frames_by_name(const char *name, enum view_frames *frames)
{
	for (enum view_frames kind = 0; kind < VIEW_KINDS; kind++) {
		if (g_str_equal(name, view_frames_name(kind))) {
			*frames = kind;
			return true;
		}
	}
	return false;
}
