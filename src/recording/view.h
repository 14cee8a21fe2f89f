/* Which frames of a recording's stacks a view shows. */
#pragma once

#include "recording/recording.h"

/* A placeholder for a stack with no visible frames, in outputs whose counts must add up. */
extern const struct frame view_no_frames;

/*
 * A wait's stack may continue with a FRAME_WAKER marker and the waker's stack. Returns the part
 * before the marker, or the whole stack without one. Only these frames count in self and total.
 */
uint32_t view_own_stack(const struct recording *recording, uint32_t stack);
/* Without any such marker, that walk of each stack can be spared. */
bool view_has_wakers(const struct recording *recording);

/*
 * Replaces the contents of `frames`, an array of uint32_t, with those shown, outermost first. The
 * view's depth applies to a waiter and to its waker separately.
 */
void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames);

/* The same for every frame, even beyond a `[truncated]`, for a reader that applies views itself. */
void view_unfiltered_stack(const struct recording *recording, uint32_t stack, GArray *frames);

/* The index of the FRAME_WAKER marker in `frames`, or `frames->len` if there is none. */
guint view_find_waker(const struct recording *recording, const GArray *frames);

/* Per frame, whether the mixed view hides it as interpreter code. The caller frees the array. */
bool *view_mark_interpreter_frames(const struct recording *recording, const GArray *frames);

/* The `own` view has the names that people know, and the others have symbols. */
static inline const char *view_frame_name(const struct view *view, const struct frame *frame)
{
	return view->frames == VIEW_OWN ? frame->plain_name ?: frame->name : frame->name;
}

static inline const char *view_frame_file(const struct view *view, const struct frame *frame)
{
	return view->frames == VIEW_OWN ? frame_plain_file(frame) : frame->file;
}

/* "mixed", "all", "script", "native" or "own". */
const char *view_frames_name(enum view_frames frames);

/* Returns false if there is no such view. */
bool view_frames_by_name(const char *name, enum view_frames *frames);
