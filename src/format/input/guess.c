/* Other tools' files seldom say which layer a frame is of. */
#include <string.h>

#include "format/input/readers.h"
#include "recording/view.h"

static bool is_script_file(const char *file, const char *const *endings)
{
	for (; *endings; endings++)
		if (g_str_has_suffix(file, *endings))
			return true;
	return false;
}

/* "Enumerable#sort_by", but not C++'s "{lambda()#1}". */
static bool is_ruby_method(const char *name)
{
	const char *mark = strchr(name, '#');

	return g_str_has_prefix(name, "block in ") || g_str_has_prefix(name, "block (") ||
	       g_str_equal(name, "<main>") || g_str_has_suffix(name, " [c function]") ||
	       (mark && g_ascii_isupper(name[0]) && !g_ascii_isdigit(mark[1]) &&
		!strchr(name, ' '));
}

static enum frame_kind kind_of(const char *name, const char *file)
{
	static const char *const python[] = { ".py", ".pyx", ".pyw", NULL };
	static const char *const ruby[] = { ".rb", ".erb", ".ru", ".rake", NULL };

	if (file && is_script_file(file, python))
		return FRAME_PYTHON;
	if (is_ruby_method(name) ||
	    (file && (is_script_file(file, ruby) || g_str_has_prefix(file, "<internal:"))))
		return FRAME_RUBY;
	/* "<string>", "<frozen importlib._bootstrap>", and a script's own file of any name. */
	return (file && file[0] == '<') || g_str_equal(name, "<module>") ? FRAME_PYTHON
									 : FRAME_NATIVE;
}

void guess_frame_kind(struct frame *frame)
{
	/* The second is how BCC's offwaketime parts the two stacks. */
	if (g_str_has_prefix(frame->name, "[woken by ") || g_str_equal(frame->name, "--"))
		frame->flags |= FRAME_WAKER;
	if (frame->flags & FRAME_WAKER || g_str_equal(frame->name, FRAME_NAME_GC) ||
	    g_str_equal(frame->name, FRAME_NAME_GIL) ||
	    g_str_equal(frame->name, "[Missed User Stack]") ||
	    g_str_equal(frame->name, FRAME_NAME_TRUNCATED) ||
	    g_str_equal(frame->name, view_no_frames.name))
		frame->kind = FRAME_MARKER;
	else
		frame->kind = kind_of(frame->name, frame->file);
}
