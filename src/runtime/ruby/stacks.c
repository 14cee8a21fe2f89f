/* Finds an allocation's site in symbolized Ruby frames. */
#include <string.h>

#include "recording/recording.h"
#include "runtime/ruby/ruby.h"

/* Built-in methods are not sites, whether written in C or in a file such as <internal:array>. */
static bool is_site(const struct frame *frame)
{
	/* A method in C has no line, unlike one whose file could not be read. */
	return frame->file ? !g_str_has_suffix(frame->file, ">") : frame->line != 0;
}

/* "block in Cart#total" is part of Cart#total. */
static const char *method_of(const struct frame *frame)
{
	static const char *const parts[] = { "block ", "rescue in ", "ensure in " };
	const char *name = frame->name;

	for (size_t index = 0; index < G_N_ELEMENTS(parts); index++)
		if (g_str_has_prefix(name, parts[index]) && strstr(name, " in "))
			return g_strrstr(name, " in ") + strlen(" in ");
	return name;
}

static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	/* A program may follow another language's convention, and name them so. */
	static const char *const initialisers[] = { "initialize", "__init__", "__new__", NULL };
	static const char *const makers[] = { "new", NULL };
	char *class = runtime_class_in(method_of(frame), initialisers);

	if (class || !called[0])
		return class;

	g_autofree char *maker = runtime_class_in(called[0]->name, makers);

	/* Ruby 4.0 calls `initialize` with no frame for `new`. */
	if (!maker)
		return runtime_class_in(called[0]->name, initialisers);
	if (!called[1] && *receiver)
		return g_strdup(receiver);
	if (called[1] && g_str_equal(maker, "Class"))
		class = runtime_class_in(called[1]->name, initialisers);
	return class ?: g_steal_pointer(&maker);
}

const struct site_rules ruby_sites = { .is_site = is_site,
				       .method_of = method_of,
				       .class_being_made = class_being_made };
