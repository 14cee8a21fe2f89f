/*
 * The languages of the registry, for code that reads profiles and has no live process. Each is
 * defined in runtime/NAME/language.c, with what it takes to recognise it in other profilers' files.
 */
#pragma once

#include "recording/frame/language.h"
#include "runtime/registry.h"

#define DECLARE_LANGUAGE(NAME, name) extern const struct language name##_language;
RUNTIMES(DECLARE_LANGUAGE)
#undef DECLARE_LANGUAGE

/* Profilers whose folded frames are ambiguous: in other files they could be plain names. */
#define DIALECT_AUSTIN "austin"
#define DIALECT_RBSPY "rbspy"

/* A regular expression for one way to write a frame in folded stacks. */
struct frame_pattern {
	const char *pattern; /* with the groups `name`, and optionally `file` and `line` */
	const char *dialect; /* the only dialect in which it applies; NULL for all */
};

/* A format that transect recognises and does not read. */
struct foreign_format {
	const char *pattern; /* a regular expression for the file's first bytes */
	const char *name;
	const char *remedy;
	const char *mark; /* if given, it must be somewhere in the file too */
};

/* The end of a remedy that converts a file. */
#define PIPE_TO_REPORT " | transect report -"

/* How to recognise a language in imported files. Any field may be NULL. Lists end with zeros. */
struct import_hints {
	const char *const *file_suffixes;
	const char *builtin_file_prefix; /* of scripts built into the interpreter */
	bool (*is_own_name)(const char *name); /* no other language would spell a function so */
	/* Asked only about a frame that no language has claimed. `file` may be NULL. */
	bool (*is_likely_own)(const char *name, const char *file);
	const char *const *frame_marks; /* a folded field with one is not a thread name */
	const struct frame_pattern *spellings;
	const char *perf_prefix; /* of its symbols in a perf map, before "FUNCTION:FILE" */
	const char *dialect; /* of a profiler that sees only this language */
	bool (*shows_dialect)(const char *folded); /* only that profiler would write this text */
	const struct foreign_format *foreign_formats;
};

/* Whether a script file is built into an interpreter, so that its name means little to a user. */
bool languages_have_builtin_file(const char *file);

/* The language whose profiler has this dialect, or NULL. */
const struct language *language_by_dialect(const char *dialect);

/* What to call the global lock of a process whose language is not known. */
const char *languages_default_lock_name(void);
