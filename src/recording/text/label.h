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

/*
 * A thread's name for people: the one that its program gave it, or else the kernel's. The default
 * name of a main thread is the same in every program, so it gives way to the program's name.
 */
static inline const char *thread_shown_name(const struct thread *thread)
{
	return thread->script_name && !g_str_equal(thread->script_name, "MainThread")
		       ? thread->script_name
		       : thread->name;
}

static inline const char *thread_lifetime_shown_name(const struct thread_lifetime *lifetime)
{
	return thread_shown_name(
		&(struct thread){ .name = lifetime->name, .script_name = lifetime->script_name });
}

/* The pprof label whose value is a thread's `script_name`. */
#define LABEL_SCRIPT_NAME_KEY "script_name"

/* The frames that a view shows, innermost first. The caller frees it. */
char *label_stack(const struct view *view, const struct recording *recording, uint32_t stack,
		  const char *separator);

/* A new string: "[libz.so.1]" for "[libz.so.1+0x4a10]", and any other name as it is. */
char *label_without_address(const char *name);
