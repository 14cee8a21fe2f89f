/* Reads a thread's entry function, and an allocation's site, from named Python frames. */
#include <string.h>

#include "recording/recording.h"
#include "runtime/python/python.h"

/* Before 3.11 a name has no class. */
static bool is_threading(const struct frame *frame, const char *method)
{
	const char *name = g_str_has_prefix(frame->name, "Thread.")
				   ? frame->name + strlen("Thread.")
				   : frame->name;

	return !g_strcmp0(frame->file, "threading.py") && g_str_equal(name, method);
}

/* A Thread's target, or the run() that a subclass has in its place. */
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

/* Python 3.12 has folded comprehensions into the function around them, and so do we. */
static bool is_site(const struct frame *frame)
{
	return !g_str_has_suffix(frame->name, "<listcomp>") &&
	       !g_str_has_suffix(frame->name, "<dictcomp>") &&
	       !g_str_has_suffix(frame->name, "<setcomp>");
}

static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	/* The last is only a convention. */
	static const char *const initialisers[] = { "__init__", "__new__", "initialize", NULL };
	/* The first local is not always the object itself. */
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
