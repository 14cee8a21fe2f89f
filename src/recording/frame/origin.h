/*
 * Whose code a frame is: the user's, a library's, an interpreter's or the system's. It follows from
 * the frame's paths and name alone, so it applies to old recordings and imported files too.
 */
#pragma once

#include "recording/frame/frame.h"

/* What a recording says beside its frames. */
struct origin_context {
	GHashTable *strings; /* its string pool */
	const char *const *own_paths; /* --own; NULL-terminated, and may be NULL */
	const GRegex *hidden; /* --hide; may be NULL */
	bool keeps_hidden; /* without that, FRAME_WAS_HIDDEN applies */
	const char *command_line; /* the target's, or "" */
	bool has_scripts;
	bool is_imported;
};

/* Sets the derived members of a frame whose strings are in the pool. */
void origin_classify(const struct origin_context *context, struct frame *frame);

/* Whether `pattern` matches the frame's name or "name (file:line)", with either of its names. */
bool origin_frame_matches(const GRegex *pattern, const struct frame *frame);

/* The part of `path` before its first "/" or ".". The caller frees it. */
static inline char *origin_first_word(const char *path)
{
	return g_strndup(path, strcspn(path, "/."));
}
