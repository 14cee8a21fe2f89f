/* A command's TARGET: its options, and the processes that they select to capture and wait for. */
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

	bool without_input; /* the command's stdin is /dev/null, since top reads the keys */

	char **variables; /* "NAME=VALUE" for the command; owned, and may be NULL */
	char *program; /* the path of `executable` or of the command */
	struct launch launch; /* with `command` */
	struct lifetime *lifetime; /* NULL for a cgroup, an executable or the whole machine */
};

extern const struct option_spec target_options[];

/* Takes the command and the duration from a parsed line, and checks that the options agree. */
bool target_check(struct target_arguments *target, const struct command_line *line, GError **error);

/* Fails unless `pid` is a live process that privilege_check_observe() allows. */
bool target_check_process(pid_t pid, GError **error);

/* Fails for the whole machine, which the subcommand `name` does not take. */
bool target_require(const struct target_arguments *target, const char *name, GError **error);

/* Finds the processes, or forks the command and holds it. `opened` borrows from `target`. */
bool target_open(struct target_arguments *target, const struct user *user, struct target *opened,
		 GError **error);

/* "PID [185, 186]", "all threads". The caller frees it. */
char *target_describe(const struct target_arguments *target);

/* The command line of the command or first process, else target_describe(). The caller frees it. */
char *target_title(const struct target_arguments *target);

/* Appends the arguments that choose the same target and duration, quoted for a shell. */
void target_retype(const struct target_arguments *target, GString *line);

void target_clear(struct target_arguments *target);
