/* Which frames of a recording's stacks a view shows. */
#pragma once

#include "recording/recording.h"

/* Stands for a stack of which the view shows nothing, in outputs that must add up. */
extern const struct frame view_no_frames;

/* Replaces the contents of `frames`, an array of uint32_t, with those shown, outermost first. */
void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames);

/* The first and the last script frame among some frames. `first` > `last` if there is none. */
struct script_range {
	guint first, last;
};

struct script_range view_script_range(const struct recording *recording, const GArray *frames);

/* Whether the frame at `index` is one of the interpreter's own that the mixed view hides. */
bool view_is_plumbing(const struct frame *frame, guint index, struct script_range scripts);

/* "mixed", "all", "script" or "native". */
const char *view_frames_name(enum view_frames frames);

/* Returns false if there is no such view. */
bool view_frames_by_name(const char *name, enum view_frames *frames);
