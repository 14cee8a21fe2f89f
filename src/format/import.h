/* Reads a recording, pprof, `perf script` text or folded stacks, detected from the contents. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

/* The file's name in messages: `path`, or "standard input" for "-". */
const char *import_name(const char *path);

/* Returns a recording that the caller frees, or NULL and an error that starts with the name. */
struct recording *import_file(const char *path, const struct import_options *options,
			      GError **error);

/* The same for bytes in memory. Errors have no name in front. */
struct recording *import_bytes(GBytes *bytes, const struct import_options *options, GError **error);
