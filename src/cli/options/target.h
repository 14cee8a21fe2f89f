/* The TARGET of a command: its options, and from them the processes to capture and to wait for. */
#pragma once

#include "backend/options.h"
#include "cli/options/options.h"
#include "session/launch.h"
#include "session/lifetime.h"

struct target {
	/* From the command line. */
	GArray *pids;
	GArray *tids;
	const char *cgroup;
	const char *executable;
	bool children;
	bool as_root;
	char **command;
	uint64_t duration_ns; /* 0 for no limit */

	bool without_input; /* the command gets /dev/null, because the keys are ours */

	char **variables; /* "NAME=VALUE" for the command; may be NULL */
	char *program; /* the path of `executable` or of the command */
	struct launch launch; /* with `command` */
	struct lifetime *lifetime; /* NULL for a cgroup, an executable or the whole machine */
};

extern const struct option_spec target_options[];

/* Takes the command and the duration from a parsed line, and checks that the options agree. */
bool target_check(struct target *target, const struct command_line *line, GError **error);

/* Fails unless the id is that of a live process, which our privilege may be used on. */
bool target_check_process(pid_t pid, GError **error);

/* False for the whole machine. */
bool target_is_given(const struct target *target);

/* Finds the processes, or forks the command and holds it. Fills the target's part of `options`. */
bool target_open(struct target *target, const struct user *user, struct capture_options *options,
		 GError **error);

/* "PID [185, 186]", "all threads". The caller frees it. */
char *target_describe(const struct target *target);

/* How a heading ends: " for 5 secs.". The caller frees it. */
char *target_describe_end(const struct target *target);

/* The command line of the target, or of its first process; or else the same. */
char *target_title(const struct target *target);

void target_clear(struct target *target);
