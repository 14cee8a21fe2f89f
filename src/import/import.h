/* Reads a profile from a file, whose kind is told by its contents: a recording, pprof or folded. */
#pragma once

#include "recording/recording.h"

enum import_roots {
	ROOTS_GUESSED,
	ROOTS_THREADS,
	ROOTS_FRAMES,
};

struct import_options {
	enum import_roots roots; /* what the first field of folded stacks is */
	const char *value; /* the sample type of a pprof file; NULL for its usual one */
};

/* What messages call the file: "-" is standard input. */
const char *import_name(const char *path);

/* Errors start with the file's name. */
struct recording *import_file(const char *path, const struct import_options *options,
			      GError **error);

/* The same for bytes in memory. Errors do not name them. */
struct recording *import_bytes(GBytes *bytes, const struct import_options *options, GError **error);
