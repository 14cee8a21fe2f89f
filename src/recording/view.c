#include "recording/view.h"

#include "recording/frame/select.h"

const struct frame view_no_frames = { .name = "[no frames]",
				      .plain_name = "[no frames]",
				      .kind = FRAME_MARKER };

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

static bool is_truncation(const struct frame *frame)
{
	return frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT);
}

bool view_has_wakers(const struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++)
		if (recording_frame(recording, id)->flags & FRAME_WAKER)
			return true;
	return false;
}

uint32_t view_own_stack(const struct recording *recording, uint32_t stack)
{
	uint32_t own = stack;

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct stack *node = recording_stack(recording, stack);

		if (recording_frame(recording, node->frame)->flags & FRAME_WAKER)
			own = node->caller;
	}
	return own;
}

guint view_find_waker(const struct recording *recording, const GArray *frames)
{
	guint index = 0;

	while (index < frames->len &&
	       !(recording_frame(recording, frame_ids(frames)[index])->flags & FRAME_WAKER))
		index++;
	return index;
}

static void append_with_inlined_callers(const struct recording *recording, uint32_t id,
					GArray *frames)
{
	for (id++; id--; id = recording_frame(recording, id)->inlined_in)
		g_array_append_val(frames, id);
}

/* Lists the frames of the layers shown, innermost first. A `[truncated]` marker ends a stack. */
static void select_layers(const struct view *view, const struct recording *recording,
			  uint32_t stack, GArray *frames)
{
	bool is_truncated = false;

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		uint32_t id = recording_stack(recording, stack)->frame;
		const struct frame *frame = recording_frame(recording, id);

		is_truncated &= !(frame->flags & FRAME_WAKER);
		if (is_truncated || !shows(view, frame))
			continue;
		append_with_inlined_callers(recording, id, frames);
		/* Frames beyond a truncation would seem to have called those inside it. */
		is_truncated = is_truncation(frame);
	}
}

/* Marks the frames from `first` up to the next waker or truncation, and returns where they end. */
static guint mark_run(const struct recording *recording, const GArray *frames, guint first,
		      bool *marks)
{
	guint end = first, first_script = G_MAXUINT, last_script = 0;

	for (; end < frames->len; end++) {
		const struct frame *frame = recording_frame(recording, frame_ids(frames)[end]);

		if (end > first && (frame->flags & FRAME_WAKER || is_truncation(frame)))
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
				       (between ? FRAME_INTERPRETER : FRAME_EVAL_LOOP);
	}
	return end;
}

bool *view_mark_interpreter_frames(const struct recording *recording, const GArray *frames)
{
	bool *marks = g_new0(bool, frames->len + 1);

	for (guint first = 0; first < frames->len;)
		first = mark_run(recording, frames, first, marks);
	return marks;
}

static bool *mark_hidden_frames(const struct recording *recording, const GArray *frames)
{
	bool *marks = g_new(bool, frames->len);

	for (guint index = 0; index < frames->len; index++)
		marks[index] = recording_frame(recording, frame_ids(frames)[index])->is_hidden;
	return marks;
}

/* Frees `marks`. */
static void drop_marked_frames(GArray *frames, bool *marks)
{
	uint32_t *ids = frame_ids(frames);
	guint kept = 0;

	for (guint index = 0; index < frames->len; index++)
		if (!marks[index])
			ids[kept++] = ids[index];
	g_array_set_size(frames, kept);
	g_free(marks);
}

/* `frames` has the innermost first. A waker's marker stays, or its frames would be the waiter's. */
static void limit_depth(const struct recording *recording, uint32_t depth, GArray *frames)
{
	uint32_t *ids = frame_ids(frames);
	guint kept = 0, of_thread = 0;

	for (guint index = 0; index < frames->len; index++) {
		bool is_waker = recording_frame(recording, ids[index])->flags & FRAME_WAKER;

		of_thread = is_waker ? 0 : of_thread + 1;
		if (of_thread <= depth)
			ids[kept++] = ids[index];
	}
	g_array_set_size(frames, kept);
}

static void reverse(GArray *frames)
{
	uint32_t *ids = frame_ids(frames);

	for (guint low = 0, high = frames->len; low + 1 < high; low++, high--) {
		uint32_t id = ids[low];

		ids[low] = ids[high - 1];
		ids[high - 1] = id;
	}
}

void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames)
{
	g_array_set_size(frames, 0);
	select_layers(view, recording, stack, frames);
	if (view->frames == VIEW_MIXED)
		drop_marked_frames(frames, view_mark_interpreter_frames(recording, frames));
	if (view->frames == VIEW_OWN) {
		reverse(frames);
		select_own_frames(recording->frames, frames);
		reverse(frames);
	}
	if (recording->metadata.view.hide)
		drop_marked_frames(frames, mark_hidden_frames(recording, frames));
	if (view->depth)
		limit_depth(recording, view->depth, frames);
	reverse(frames);
}

void view_unfiltered_stack(const struct recording *recording, uint32_t stack, GArray *frames)
{
	g_array_set_size(frames, 0);
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller)
		append_with_inlined_callers(recording, recording_stack(recording, stack)->frame,
					    frames);
	reverse(frames);
}

const char *view_frames_name(enum view_frames frames)
{
	static const char *const names[VIEW_KINDS] = {
		[VIEW_MIXED] = "mixed",	  [VIEW_ALL] = "all", [VIEW_SCRIPT] = "script",
		[VIEW_NATIVE] = "native", [VIEW_OWN] = "own",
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
