/*
 * New processes that wait for us to attach their probe. A thread accepts their connections and
 * advances each one's heartbeat, however busy the main thread is. So a process can tell a transect
 * that is slow, and worth waiting for, from one that has been stopped.
 */
#pragma once

#include "inject/shim_server.h"

struct handshakes;

/* The doorway is borrowed. */
struct handshakes *handshakes_new(struct shim_server *shim_server);
void handshakes_free(struct handshakes *handshakes);

/* Readable when there may be an arrival. */
int handshakes_fd(const struct handshakes *handshakes);

/* As shim_server_take(). The heartbeat of this arrival goes on until the next call. */
bool handshakes_take(struct handshakes *handshakes, struct shim_connection *connection);
