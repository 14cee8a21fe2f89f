/* Reads a profile from a file, whose kind is told by its contents: a recording, pprof, the text of
 * `perf script`, or folded stacks. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

/* What messages call the file: "-" is standard input. */
const char *import_name(const char *path);

/* Errors start with the file's name. */
struct recording *import_file(const char *path, const struct import_options *options,
			      GError **error);

/* The same for bytes in memory. Errors do not name them. */
struct recording *import_bytes(GBytes *bytes, const struct import_options *options, GError **error);
