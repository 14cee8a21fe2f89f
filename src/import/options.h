/* What other tools' files leave open, and the user may say. */
#pragma once

enum import_roots {
	ROOTS_GUESSED,
	ROOTS_THREADS,
	ROOTS_FRAMES,
};

struct import_options {
	enum import_roots roots; /* what the first field of folded stacks is */
	const char *value; /* a sample type of pprof, an event of perf or a metric of Austin; NULL
			      for the usual one */
};
