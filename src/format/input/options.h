/* Import options, with which the user resolves what other tools' files leave ambiguous. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum import_roots {
	ROOTS_GUESSED,
	ROOTS_THREADS,
	ROOTS_FRAMES,
};

/*
 * State shared by the files of one merge or diff, so that all folded stacks get the same unit. If
 * both flags end up set, the files must be read again.
 */
struct import_batch {
	bool in_millionths; /* a file's counts needed that unit */
	bool has_unscaled; /* folded stacks were read before that was known */
	GHashTable *streams; /* path pointer -> GBytes, for stdin and pipes, which read only once */
};

struct import_options {
	enum import_roots roots; /* what the first field of folded stacks is */
	const char *value; /* a pprof sample type, perf event or Austin metric; may be NULL */
	struct import_batch *batch; /* may be NULL */
};
