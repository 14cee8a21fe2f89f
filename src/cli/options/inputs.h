/* The profiles that report and diff read: the options for reading and filtering, and both steps. */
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

/* Checks the options, and that `count` files are named. Those after "--" join the positionals. */
bool inputs_check(struct inputs *inputs, struct command_line *line, guint count, GError **error);

/* Reads and filters a file, or standard input for "-". */
struct recording *inputs_read(const struct inputs *inputs, const char *const *paths, guint count,
			      GError **error);

/* The same for two files that are to be compared. On failure, it sets neither recording. */
bool inputs_read_pair(const struct inputs *inputs, const char *const *paths,
		      struct recording **first, struct recording **second, GError **error);

/* The file's name for messages, which is safe to print and lives as long as the recording. */
const char *inputs_name(struct recording *recording, const char *path);

void inputs_clear(struct inputs *inputs);
