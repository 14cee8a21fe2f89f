/* Where a command's results go, and in what view: the options, their checks, and the writing. */
#pragma once

#include "cli/options.h"
#include "process/user.h"
#include "report/formats.h"

struct outputs {
	/* From the command line. */
	GPtrArray *paths;
	const char *format_name;
	const char *frames_name;
	bool folded;
	int64_t depth;
	int64_t top;

	struct view view;
	const struct format *stdout_format; /* NULL if everything goes to files */
	GPtrArray *written; /* the paths, after outputs_write() */
};

extern const struct option_spec output_options[];

/* Checks the options, and then that every path can be written. */
bool outputs_check(struct outputs *outputs, GError **error);

/* Says that capture has begun. The heading is borrowed, and also starts each text file. */
void outputs_announce(struct outputs *outputs, const char *heading);

/*
 * Writes all it can, prints what fails, and returns whether all went well. `owner` may be NULL.
 * Input on `cancel_fd` gives up on an output that blocks.
 */
bool outputs_write(struct outputs *outputs, const struct recording *recording,
		   const struct user *owner, int cancel_fd);

void outputs_clear(struct outputs *outputs);
