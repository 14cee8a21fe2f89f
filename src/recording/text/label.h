/* Formats frames and stacks as text. `reserved` is as for escape_append(). */
#pragma once

#include "recording/view.h"

/* Appends "file:line", or what is known of that. */
void label_append_location(const struct view *view, const struct frame *frame, const char *reserved,
			   GString *text);

/* Appends "name (file:line)", with the view's annotations. */
void label_append(const struct view *view, const struct frame *frame, const char *reserved,
		  GString *text);

/* A stack's script frames, folded: outermost first, joined by ";". The caller frees it. */
char *label_script_stack(const struct recording *recording, uint32_t stack);

/* The pprof label whose value is a wait's waker: the marker and its stack, folded. */
#define LABEL_WAKER_KEY "waker"

/* The frames that a view shows, innermost first. The caller frees it. */
char *label_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		  const char *separator);
