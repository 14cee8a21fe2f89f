/* Which frames of a recording's stacks a view shows. */
#pragma once

#include "recording/recording.h"

/* Stands for a stack of which the view shows nothing, in outputs that must add up. */
extern const struct frame view_no_frames;

/* Replaces the contents of `frames`, an array of uint32_t, with those shown, outermost first. */
void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames);

/*
 * For each of some frames, whether it is one of the interpreter's own that the mixed view hides.
 * The caller frees the array.
 */
bool *view_mark_plumbing(const struct recording *recording, const GArray *frames);

/* "mixed", "all", "script" or "native". */
const char *view_frames_name(enum view_frames frames);

/* Returns false if there is no such view. */
bool view_frames_by_name(const char *name, enum view_frames *frames);
