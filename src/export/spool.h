/* A bounded queue of HTTP requests, and the thread that sends them, retrying with backoff. */
#pragma once

#include "export/http.h"

struct spool;

/* Takes ownership of `http`. `begin` runs as the thread starts; `notice` warns, on any thread. */
struct spool *spool_new(struct http *http, size_t limit_bytes, void (*begin)(void),
			void (*notice)(const char *message));

/* Takes ownership of `body`. Never waits for the server: a full spool drops its oldest requests. */
void spool_add(struct spool *spool, GBytes *body);

struct spool_totals {
	unsigned int sent, refused, overflowed, unsent;
};

/* Keeps sending for at most `timeout_ns`, and then frees the spool. */
struct spool_totals spool_close(struct spool *spool, uint64_t timeout_ns);
