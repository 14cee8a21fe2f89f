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

/* Checks the options, and that two files or at least one are named. Those after "--" count too. */
bool inputs_check(struct inputs *inputs, struct command_line *line, bool is_pair, GError **error);

/*
 * Merges each `count` of the paths into one recording, and filters it; "-" is stdin. Returns a new
 * array that owns the recordings, or NULL on failure.
 */
GPtrArray *inputs_read(const struct inputs *inputs, const GPtrArray *paths, guint count,
		       GError **error);

/* The file's name for messages, which is safe to print and lives as long as the recording. */
const char *inputs_name(struct recording *recording, const char *path);

void inputs_clear(struct inputs *inputs);
