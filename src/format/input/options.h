/* What other tools' files leave open, and the user may say. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum import_roots {
	ROOTS_GUESSED,
	ROOTS_THREADS,
	ROOTS_FRAMES,
};

/*
 * What the files that are merged or compared share, so that folded stacks get one unit. If both
 * flags end up set, the files must be read again.
 */
struct import_batch {
	bool in_millionths; /* a file's counts needed that unit */
	bool has_unscaled; /* folded stacks were read before that was known */
	GHashTable *streams; /* address of a path -> GBytes, for what can be read only once */
};

struct import_options {
	enum import_roots roots; /* what the first field of folded stacks is */
	const char *value; /* a sample type of pprof, an event of perf or a metric of Austin; NULL
			      for the usual one */
	struct import_batch *batch; /* may be NULL */
};
