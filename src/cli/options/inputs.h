/* The input files of report and diff: their options, and reading, merging and filtering them. */
#pragma once

#include "cli/options/options.h"
#include "format/import.h"

#define INPUTS_INIT                                                                                \
	{                                                                                          \
		.to_seconds = -1                                                                   \
	}

struct inputs {
	/* From the command line. */
	GArray *pids, *tids;
	GRegex *thread, *focus, *ignore;
	double from_seconds;
	double to_seconds; /* -1 if not given */
	const char *roots_name;
	struct import_options import;
};

extern const struct option_spec filter_options[], measure_options[], import_options[];

/* Checks the options, and that `count` files (0: any) are named. Those after "--" count too. */
bool inputs_check(struct inputs *inputs, struct command_line *line, guint count, GError **error);

/* Reads, merges and filters files; "-" is stdin. The caller frees the result. NULL on failure. */
struct recording *inputs_read(const struct inputs *inputs, const char *const *paths, guint count,
			      GError **error);

/* Reads and filters two files to be compared. On failure, both recordings are NULL. */
bool inputs_read_pair(const struct inputs *inputs, const char *const *paths,
		      struct recording **first, struct recording **second, GError **error);

/* The file's name for messages, which is safe to print and lives as long as the recording. */
const char *inputs_name(struct recording *recording, const char *path);

void inputs_clear(struct inputs *inputs);
