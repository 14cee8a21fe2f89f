/*
 * Queues the new processes that wait for their uprobe. A thread accepts their connections and
 * advances each one's heartbeat, however busy the main thread is. A shim can thus distinguish a
 * transect that is slow, and worth waiting for, from one that has been stopped.
 */
#pragma once

#include "inject/shim_server.h"

struct handshakes;

/* `shim_server` is borrowed. */
struct handshakes *handshakes_new(struct shim_server *shim_server);
void handshakes_free(struct handshakes *handshakes);

/* Readable when a connection may be waiting. */
int handshakes_fd(const struct handshakes *handshakes);

/* As shim_server_take(). This connection's heartbeat continues until the next call. */
bool handshakes_take(struct handshakes *handshakes, struct shim_connection *connection);
