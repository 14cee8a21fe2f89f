/* Detects when all of a set of processes, or of threads, have exited. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct lifetime;

/* `ids` is an array of pid_t, and is copied. */
struct lifetime *lifetime_new(const GArray *ids, bool are_threads);
void lifetime_free(struct lifetime *lifetime);

/* Readable when a process exits. Threads have no pidfd, so also check on a timer. */
int lifetime_fd(const struct lifetime *lifetime);

bool lifetime_has_ended(struct lifetime *lifetime);
