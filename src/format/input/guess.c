/* Guesses a frame's kind and language from its name and file: other tools seldom record them. */

#include "format/input/readers.h"
#include "recording/view.h"
#include "runtime/languages.h"

static bool is_own_file(const struct import_hints *hints, const char *file)
{
	for (const char *const *suffix = hints->file_suffixes; suffix && *suffix; suffix++)
		if (g_str_has_suffix(file, *suffix))
			return true;
	return hints->builtin_file_prefix && g_str_has_prefix(file, hints->builtin_file_prefix);
}

/* NULL for native code. */
static const struct language *language_of(const char *name, const char *file)
{
	const struct language *likely = NULL;

	for (size_t index = 0; languages[index]; index++) {
		const struct import_hints *hints = languages[index]->import_hints;

		if ((file && is_own_file(hints, file)) ||
		    (hints->is_own_name && hints->is_own_name(name)))
			return languages[index];
		if (!likely && hints->is_likely_own && hints->is_likely_own(name, file))
			likely = languages[index];
	}
	return likely;
}

void guess_frame_kind(struct frame *frame)
{
	/* BCC's offwaketime separates the waiter's stack from the waker's with "--". */
	if (g_str_has_prefix(frame->name, "[woken by ") || g_str_equal(frame->name, "--"))
		frame->flags |= FRAME_WAKER;
	if (frame->flags & FRAME_WAKER || g_str_equal(frame->name, FRAME_NAME_GC) ||
	    g_str_equal(frame->name, FRAME_NAME_GIL) ||
	    g_str_equal(frame->name, "[Missed User Stack]") ||
	    g_str_equal(frame->name, FRAME_NAME_TRUNCATED) ||
	    g_str_equal(frame->name, view_no_frames.name)) {
		frame->kind = FRAME_MARKER;
		return;
	}
	frame->language = language_of(frame->name, frame->file);
	frame->kind = frame->language ? FRAME_SCRIPT : FRAME_NATIVE;
}

bool guess_is_script_frame(const char *field)
{
	for (size_t index = 0; languages[index]; index++)
		for (const char *const *mark = languages[index]->import_hints->frame_marks;
		     mark && *mark; mark++)
			if (strstr(field, *mark))
				return true;
	return false;
}
