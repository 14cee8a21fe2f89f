#include "mode/alloc/allocation_site.h"

#include "abi/shim.h"
#include "mode/alloc/allocator_file.h"

#define NOTHING "-"

bool operation_is_plumbing(const char *module)
{
	static const char *const prefixes[] = { "libc.",      "ld-musl",     "libstdc++",
						"libc++",     "libjemalloc", "libtcmalloc",
						"libmimalloc" };

	for (size_t index = 0; module && index < G_N_ELEMENTS(prefixes); index++)
		if (g_str_has_prefix(module, prefixes[index]))
			return true;
	return false;
}

static struct operation spell(struct recording *recording, const char *path, const char *type,
			      const char *name)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return (struct operation){ recording_transient_string(recording, slash ? slash + 1 : path ?: NOTHING),
				   recording_transient_string(recording, type), recording_transient_string(recording, name) };
}

/* Python 3.12 has folded these into the function around them, and so do we. */
static bool is_comprehension(const char *name)
{
	return g_str_has_suffix(name, "<listcomp>") || g_str_has_suffix(name, "<dictcomp>") ||
	       g_str_has_suffix(name, "<setcomp>");
}

static bool is_in_script(const struct frame *frame)
{
	if (frame->kind == FRAME_PYTHON)
		return !is_comprehension(frame->name);
	/* A method in C has no line, unlike one whose file could not be read. */
	if (!frame->file)
		return frame->line;
	return !(frame->kind == FRAME_RUBY && g_str_has_suffix(frame->file, ">"));
}

/* "block in Cart#total" is part of Cart#total. */
static const char *method_of(const struct frame *frame)
{
	static const char *const parts[] = { "block ", "rescue in ", "ensure in " };
	const char *name = frame->name;

	for (size_t index = 0; frame->kind == FRAME_RUBY && index < G_N_ELEMENTS(parts); index++)
		if (g_str_has_prefix(name, parts[index]) && strstr(name, " in "))
			return g_strrstr(name, " in ") + strlen(" in ");
	return name;
}

/* The class in "Cart#initialize", if the method is one of `methods`: "" if it has none; or NULL. */
static char *class_in(const char *name, const char *const *methods)
{
	const char *method = name + strlen(name);

	while (method > name && !strchr(".#", method[-1]))
		method--;
	return g_strv_contains(methods, method)
		       ? g_strndup(name, method > name ? method - name - 1 : 0)
		       : NULL;
}

/* `called` are the two frames in C, if any, between the script and the allocation; outermost first.
 */
static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	static const char *const initialisers[] = { "initialize", "__init__", "__new__", NULL },
				 *const makers[] = { "new", NULL };
	g_autofree char *maker = called[0] ? class_in(called[0]->name, makers) : NULL;
	char *class = class_in(method_of(frame), initialisers);

	/* Before 3.11 a Python function's name has no class in it, and a dataclass's never has. */
	if (class && frame->kind == FRAME_PYTHON &&
	    (!*class || g_str_has_suffix(class, "<locals>"))) {
		/* The first local is not always the object itself. */
		static const char *const holders[] = { "type", "tuple", "cell", NULL };

		g_free(class);
		return g_strdup(g_strv_contains(holders, receiver) ||
						g_str_has_suffix(frame->name, "__new__")
					? ""
					: receiver);
	}
	/* Ruby 4.0 calls `initialize` with no frame for `new`. */
	if (class || !maker)
		return class || !called[0] ? class : class_in(called[0]->name, initialisers);
	if (!called[1] && *receiver)
		return g_strdup(receiver);
	return (called[1] && g_str_equal(maker, "Class") ? class_in(called[1]->name, initialisers)
							 : NULL)
		       ?: g_steal_pointer(&maker);
}

struct operation operation_of(struct recording *recording, uint32_t stack,
			      const struct circumstances *circumstances)
{
	const struct frame *called[2] = { NULL }, *native = NULL;
	bool is_innermost = true;

	for (uint32_t at = stack; at != STACK_EMPTY; at = recording_stack(recording, at)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, at)->frame);

		if (frame->kind == FRAME_NATIVE &&
		    (!native || operation_is_plumbing(native->module) ||
		     !g_strcmp0(native->module, SHIM_FILE_NAME) ||
		     allocator_file_has_name(native->name)))
			native = frame;
		if (frame_is_nameless_script(frame) || frame->flags & FRAME_CUTS_SCRIPT)
			return spell(recording, NULL, "method", FRAME_NAME_UNKNOWN);
		if (!frame_is_script(frame))
			continue;
		if (!is_in_script(frame)) {
			is_innermost &= frame->kind != FRAME_PYTHON;
			called[1] = called[0];
			called[0] = frame;
			continue;
		}

		g_autofree char *class = class_being_made(
			frame, called, is_innermost ? circumstances->receiver : "");

		return spell(recording, frame->file, class ? "objnew" : "method",
			     !class   ? method_of(frame)
			     : *class ? class
				      : NOTHING);
	}
	if (circumstances->is_starting)
		return spell(recording, NULL, "startup", NOTHING);
	return spell(recording, native ? native->module : NULL, "native",
		     native ? native->name : NOTHING);
}

bool operation_is_scripted(const struct operation *operation)
{
	return g_str_equal(operation->type, "method") || g_str_equal(operation->type, "objnew");
}
