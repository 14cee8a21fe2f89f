/* SIGINT, SIGTERM and SIGHUP: they end a capture, and reach a launched command exactly once. */
#pragma once

#include "session/launch.h"
#include "session/lifetime.h"

struct signals {
	int fd; /* a signalfd */

	/* Private. */
	struct launch *launch; /* NULL without a command */
	int helper;
};

/* Blocks the signals, so call it before starting threads. `launch` is borrowed; it may be NULL. */
struct signals signals_catch(struct launch *launch);
void signals_close(struct signals *signals);

/* Consumes pending signals, and forwards to the command those that it did not receive itself. */
void signals_forward(const struct signals *signals);

/*
 * Forwards signals until the command ends, and returns as launch_poll() does. With
 * `returns_if_idle`, it returns -1 once nothing has happened for 250 ms.
 */
int signals_wait_for_command(const struct signals *signals, const struct lifetime *lifetime,
			     bool returns_if_idle, GError **error);
