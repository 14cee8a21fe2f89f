/* A scripting language as a recording describes it. Output formats know nothing else of it. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* What a function that is not the user's does, where that changes how it is shown. */
enum frame_role {
	FRAME_PLAIN,
	FRAME_WRAPS, /* a decorator's closure, which stands for the function that it calls */
	FRAME_IMPORTS, /* it loads a module */
	FRAME_OTHER_PROGRAM, /* in an installed program that the target runs */
};

struct frame;

struct language {
	const char *name; /* in lower case, as the `kind` column of the public views has it */
	const char *title; /* for display */
	const char *color; /* of its frames in a flame graph, as "#rrggbb" */
	const char *lock_name; /* of the interpreter's global lock; NULL if it has none */

	/*
	 * See runtime/languages.h, trace_losses.h and state/rules.h. A language must give
	 * `import_hints`, if only as a zeroed struct. A recording's copy has NULL for all of these.
	 */
	const struct import_hints *import_hints;
	const struct trace_texts *trace_texts;
	const struct wait_rules *wait_rules;
	/*
	 * A new string: the package that a file belongs to, or "" if it is built into the language
	 * or generated. NULL for any other, such as the user's own. `function` is NULL for a native
	 * library. `command_line` is the target's, or "". NULL in a recording's copy.
	 */
	char *(*package_of)(const char *path, const char *function, const char *command_line);
	enum frame_role (*role_of)(const char *function); /* likewise NULL in a copy */
	/*
	 * For a script frame of generated code, such as a template: returns a new string to replace
	 * its name, and may change its line. NULL for any other. May be NULL, and is in a copy.
	 */
	char *(*correct_frame)(struct frame *frame);
	/* The source's name for a symbol of compiled script code, as a new string; or NULL.
	 * Likewise. */
	char *(*demangle)(const char *symbol);
};

/* This build's languages, NULL-terminated. runtime/languages.c defines it from the registry. */
extern const struct language *const languages[];

/* NULL if this build has no such language. */
static inline const struct language *language_by_name(const char *name)
{
	size_t index = 0;

	while (languages[index] && strcmp(languages[index]->name, name) != 0)
		index++;
	return languages[index];
}

/* Each recording has its own copies, so addresses cannot be compared. Either may be NULL. */
static inline bool language_equal(const struct language *one, const struct language *other)
{
	return one == other || (one && other && strcmp(one->name, other->name) == 0);
}
