/*
 * Starts a command, holding it just before exec until the capture is ready.
 *
 * Failures to run it are G_SPAWN_ERROR: G_SPAWN_ERROR_NOENT when it is not found.
 */
#pragma once

#include "base/user.h"

/* The exit statuses that a shell uses. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct launch {
	pid_t pid;
	int channel;
	const char *command;
};

/*
 * Forks the command, as `user` and with these "NAME=VALUE" `variables` too; both may be NULL. Call
 * it before starting threads or changing signals, limits or priority, all of which the command
 * would inherit. If this process dies while the command is held, the command never runs.
 */
bool launch_prepare(struct launch *launch, char *const *arguments, const struct user *user,
		    bool without_input, char *const *variables, GError **error);

/* Lets the command exec, and does not wait for the exec. */
void launch_release(struct launch *launch);

/* Whether the command's exec is known to have failed. */
bool launch_has_failed(const struct launch *launch);

/* Ends and reaps a command that was never released. */
void launch_cancel(struct launch *launch);

/*
 * Returns the exit status as a shell gives it, or -1 while the command is still running. Sets
 * `error` if exec failed.
 */
int launch_poll(struct launch *launch, GError **error);
