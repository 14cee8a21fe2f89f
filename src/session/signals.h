/* SIGINT, SIGTERM and SIGHUP: they end a capture, and reach a launched command exactly once. */
#pragma once

#include "session/launch.h"
#include "session/lifetime.h"

struct signals {
	int fd; /* readable while one is pending */

	/* Private. */
	struct launch *launch; /* NULL without a command */
	int helper;
};

/* Blocks them, so call it before any thread is started. `launch` is borrowed, and may be NULL. */
struct signals signals_catch(struct launch *launch);
void signals_close(struct signals *signals);

/* Takes those that are pending, and passes them on to the command unless it has had them. */
void signals_forward(const struct signals *signals);

/*
 * Does that until the command ends, and returns as launch_poll() does. With `returns_if_idle`, it
 * returns -1 if nothing happens for a moment.
 */
int signals_wait_for_command(const struct signals *signals, const struct lifetime *lifetime,
			     bool returns_if_idle, GError **error);
