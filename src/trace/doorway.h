/* The socket at which shims hand over their segments. Anyone can connect, so each must know the
 * secret. */
#pragma once

#include <glib.h>
#include <sys/socket.h>

#include "abi/shim.h"

struct arrival {
	struct ucred sender; /* as the kernel has it */
	u64 time_ns, code;
	int memory; /* the caller closes it; -1 after a failure */
	int failure;
};

struct doorway;

/* The settings are borrowed. */
struct doorway *doorway_new(const struct shim_settings *settings, GError **error);
void doorway_free(struct doorway *doorway);

/*
 * Listens in a process's network namespace too. Returns false, with errno, on failure. The calling
 * thread may be left in that namespace.
 */
bool doorway_open_to(struct doorway *doorway, pid_t pid);

/* Readable when there may be an arrival. */
int doorway_fd(const struct doorway *doorway);

/* Returns false when there are no more. Any thread may call it. */
bool doorway_take(struct doorway *doorway, struct arrival *arrival);
