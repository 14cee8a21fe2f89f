/* How frames are spelled. `reserved` is as for escape_append(). */
#pragma once

#include "recording/view.h"

/* Appends "file:line", or what is known of that. */
void label_append_place(const struct view *view, const struct frame *frame, const char *reserved,
			GString *text);

/* Appends the frame's usual spelling. */
void label_append(const struct view *view, const struct frame *frame, const char *reserved,
		  GString *text);
