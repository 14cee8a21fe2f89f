/* Finds a thread's entry function, and an allocation's site, in symbolized Python frames. */
#include <string.h>

#include "recording/recording.h"
#include "runtime/python/python.h"

/* Whether the frame is this method of threading.Thread. Before 3.11, names lack the class. */
static bool is_threading(const struct frame *frame, const char *method)
{
	const char *name = g_str_has_prefix(frame->name, "Thread.")
				   ? frame->name + strlen("Thread.")
				   : frame->name;

	return !g_strcmp0(frame->file, "threading.py") && g_str_equal(name, method);
}

/* A Thread's target, or the run() of a subclass that overrides it. */
const char *python_thread_entry(const struct frame *const *scripts, size_t count)
{
	if (!is_threading(scripts[0], "_bootstrap"))
		return scripts[0]->name;
	if (count < 3 || !is_threading(scripts[1], "_bootstrap_inner"))
		return NULL;
	if (is_threading(scripts[2], "run"))
		return count > 3 && g_strcmp0(scripts[3]->file, "threading.py") ? scripts[3]->name
										: NULL;
	return g_str_equal(scripts[2]->name, "run") || g_str_has_suffix(scripts[2]->name, ".run")
		       ? scripts[2]->name
		       : NULL;
}

/* Python 3.12 inlines comprehensions (PEP 709), so we attribute them to their function in all. */
static bool is_site(const struct frame *frame)
{
	return !g_str_has_suffix(frame->name, "<listcomp>") &&
	       !g_str_has_suffix(frame->name, "<dictcomp>") &&
	       !g_str_has_suffix(frame->name, "<setcomp>");
}

static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	/* A constructor often delegates to a method named "initialize". */
	static const char *const initialisers[] = { "__init__", "__new__", "initialize", NULL };
	/* The first local is not always `self`: it may be `cls`, `*args` or a closure cell. */
	static const char *const holders[] = { "type", "tuple", "cell", NULL };
	char *class = runtime_class_in(frame->name, initialisers);

	/* Before 3.11 a function's name has no class in it, and a dataclass's never has. */
	if (!class || (*class && !g_str_has_suffix(class, "<locals>")))
		return class;
	g_free(class);
	/* Within a comprehension, the first local is the comprehension's own. */
	if (called[0] || g_strv_contains(holders, receiver) ||
	    g_str_has_suffix(frame->name, "__new__"))
		return g_strdup("");
	return g_strdup(receiver);
}

const struct site_rules python_sites = { .is_site = is_site, .class_being_made = class_being_made };
