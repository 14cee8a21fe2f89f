/* The TARGET of a command: its options, and from them the processes to capture and to wait for. */
#pragma once

#include "cli/options/options.h"
#include "process/target.h"
#include "session/launch.h"
#include "session/lifetime.h"

struct target_arguments {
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
bool target_check(struct target_arguments *target, const struct command_line *line, GError **error);

/* Fails unless the id is that of a live process, which our privilege may be used on. */
bool target_check_process(pid_t pid, GError **error);

/* False for the whole machine. */
bool target_is_given(const struct target_arguments *target);

/* Finds the processes, or forks the command and holds it. Fills `opened`. */
bool target_open(struct target_arguments *target, const struct user *user, struct target *opened,
		 GError **error);

/* "PID [185, 186]", "all threads". The caller frees it. */
char *target_describe(const struct target_arguments *target);

/* How a heading ends: " for 5 secs.". The caller frees it. */
char *target_describe_end(const struct target_arguments *target);

/* The command line of the target, or of its first process; or else the same. */
char *target_title(const struct target_arguments *target);

void target_clear(struct target_arguments *target);
