/* Requests that wait to be sent, and the thread that sends them. Nothing here waits for a server.
 */
#pragma once

#include "export/http.h"

struct spool;

/* Takes `http`. Both functions are called on the spool's thread, `begin` as it starts. */
struct spool *spool_new(struct http *http, size_t limit_bytes, void (*begin)(void),
			void (*notice)(const char *message));

/* Takes `body`. If there is no room, the oldest go. */
void spool_add(struct spool *spool, GBytes *body);

struct spool_totals {
	unsigned int sent, refused, overflowed, unsent;
};

/* Goes on trying for at most so long, and frees it. */
struct spool_totals spool_close(struct spool *spool, uint64_t patience_ns);
