/* What report and diff share: parsing and checking the command line, and cleaning up. */
#pragma once

#include "cli/options/inputs.h"
#include "cli/output/outputs.h"

struct reading {
	struct inputs inputs;
	struct outputs outputs;
};

/*
 * Parses the command line into the reading, checks it, and hands the files' paths to `work`. Prints
 * its own errors and that of `work`, and returns the exit status.
 */
int reading_command(struct reading *reading, struct command_line *line, int count, char **arguments,
		    int (*work)(struct reading *reading, const GPtrArray *paths, GError **error));
