/* The life of a capturing command: start, capture until told to stop, write, and wait. */
#pragma once

#include "backend/bpf/backend.h"
#include "cli/continuous.h"
#include "cli/options/sampling.h"

#define RUN_INIT(name)                                                                             \
	{                                                                                          \
		name, .sampling = SAMPLING_INIT, .outputs = OUTPUTS_INIT, .input_fd = -1           \
	}

struct run {
	const char *command;
	struct sampling sampling;
	struct target target;
	struct outputs outputs;
	struct continuous continuous;

	/* Set by the command once those are checked. */
	struct capture_options options;
	char *(*heading)(const struct run *run); /* may be NULL; the caller frees the result */

	/* NULL for backend_open(). */
	struct driver *(*open)(struct run *run, struct recording *recording, GError **error);

	/* For a command that shows something meanwhile. Each may be NULL. */
	bool (*begin)(struct run *run, GError **error);
	void (*announced)(struct run *run);
	/* Called often; `is_new` if the samples are. Returns false to end capture. */
	bool (*step)(struct run *run, struct driver *driver, struct recording *recording,
		     bool is_new);
	void (*end)(struct run *run, const struct recording *recording);
	int input_fd; /* input on it calls for a step */
};

/*
 * Parses the command line into the run, lets `prepare` check it and fill in the rest, and runs it
 * to its end. Prints its own errors, and returns the exit status.
 */
int run_command(struct run *run, struct command_line *line, int count, char **arguments,
		bool (*prepare)(struct run *run, GError **error));
