/* The processes that are being traced, whether by their shims or by listeners, until each ends. */
#pragma once

#include "trace/doorway.h"
#include "trace/listener.h"

struct roster;

/* The books are borrowed. */
struct roster *roster_new(struct books *books);
void roster_free(struct roster *roster);

/* Takes its memory. Returns the segment, or NULL, having counted the loss. */
struct segment *roster_admit(struct roster *roster, const struct arrival *arrival);

/* Takes the survey. */
bool roster_listen(struct roster *roster, struct taps *taps, struct survey *survey,
		   const struct offer *offer, GError **error);

/*
 * Whether it runs the same program as when it was admitted or first listened to. If not, the calls
 * that were under way count only up to now.
 */
bool roster_check(struct roster *roster, pid_t pid);
/* Whether that process's shim has greeted us but could not be admitted. It is told once. */
bool roster_take_failure(struct roster *roster, pid_t pid);

unsigned int roster_count(const struct roster *roster);
bool roster_has_had_any(const struct roster *roster);

/* Readable when one has exited. */
int roster_fd(const struct roster *roster);

/* Takes everyone's events, and the counts of those that have exited. Returns whether it should be
 * called again soon. */
bool roster_take_events(struct roster *roster);

void roster_take_counts(struct roster *roster);

/* Tells all to stop, and takes what they have. */
void roster_close_all(struct roster *roster);
