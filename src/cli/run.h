/* What all capturing commands share: their options, and a session's messages and outputs. */
#pragma once

#include "cli/continuous.h"
#include "cli/diagnosis/diagnosis.h"
#include "cli/output/live_recording.h"
#include "cli/output/output_stream.h"
#include "cli/sampling.h"
#include "session/session.h"

#define RUN_INIT(recording_kind, own)                                                              \
	{                                                                                          \
		.kind = (recording_kind), .command = (own), .sampling = SAMPLING_INIT,             \
		.outputs = OUTPUTS_INIT, .session.input_fd = -1                                    \
	}

struct run {
	enum recording_kind kind;
	void *command; /* the command's own state, for its callbacks */
	struct sampling sampling;
	struct target_arguments target;
	struct outputs outputs;
	struct continuous continuous;
	struct diagnosis diagnosis;

	/* `prepare` sets `session.options`, and any of the callbacks. */
	struct session session;
	/*
	 * Says what is captured, but not for how long. The brief form is for people, and should fit
	 * 80 columns. The caller frees the result.
	 */
	char *(*heading)(const struct run *run, const char *target_name, bool is_brief);
	void (*before_open)(struct run *run); /* after the target is found, before session_run() */
	/* Called from the session's on_open(), on_start(), on_step() and on_stop(), in order. */
	bool (*on_open)(struct run *run, GError **error);
	void (*on_start)(struct run *run);
	bool (*on_step)(struct run *run, bool is_updated);
	void (*on_stop)(struct run *run);
	struct live_text text; /* in place of `on_step`; it is finished before `on_stop` */

	/* Private. */
	struct live_recording *live;
};

/*
 * Parses the command line into the run, lets `prepare` check it and fill in the rest, and runs it
 * to its end. Prints its own errors, and returns the exit status.
 */
int run_command(struct run *run, struct command_line *line, int count, char **arguments,
		bool (*prepare)(struct run *run, GError **error));
