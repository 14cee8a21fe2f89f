/* Which frames of a recording's stacks are shown, and how they are spelled. */
#pragma once

#include "recording/recording.h"

enum view_frames {
	VIEW_MIXED,
	VIEW_ALL,
	VIEW_SCRIPT,
	VIEW_NATIVE,
};

struct view {
	enum view_frames frames;
	bool no_lines;
	bool delimited; /* a separator between user and kernel frames */
	bool annotated; /* _[k] on kernel frames, _[i] on inlined ones */
	bool addresses;
	uint32_t depth; /* only so many innermost frames; 0 for all */
	uint32_t top; /* only so many of the most frequent stacks; 0 for all */
	const char *heading; /* the first line of text output; may be NULL */
};

/* Replaces the contents of `frames`, an array of uint32_t, with the frames shown, outermost first.
 */
void view_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		GArray *frames);

/* Appends "file:line", or what is known of that. Takes `reserved` as escape_append() does. */
void view_append_place(const struct view *view, const struct frame *frame, const char *reserved,
		       GString *text);

/* Appends the frame's usual spelling. */
void view_append_label(const struct view *view, const struct frame *frame, const char *reserved,
		       GString *text);
