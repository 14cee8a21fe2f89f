/* The socket at which shims pass their memfds. Anyone can connect, so a hello needs the secret. */
#pragma once

#include <glib.h>
#include <sys/socket.h>

#include "abi/shim.h"

struct shim_connection {
	struct ucred sender; /* from SO_PEERCRED */
	u64 time_ns, code;
	int memory; /* the caller closes it; -1 after a failure */
	int failure;
};

struct shim_server;

/* The settings are borrowed. Returns NULL, with `error`, on failure. */
struct shim_server *shim_server_new(const struct shim_settings *settings, GError **error);
void shim_server_free(struct shim_server *shim_server);

/*
 * Listens in a process's network namespace too. Returns false, with errno, on failure. The calling
 * thread may be left in that namespace.
 */
bool shim_server_open_to(struct shim_server *shim_server, pid_t pid);

/* Readable when a hello may be waiting. */
int shim_server_fd(const struct shim_server *shim_server);

/* Takes the next hello, without blocking, or returns false. Any thread may call it. */
bool shim_server_take(struct shim_server *shim_server, struct shim_connection *connection);
