/* Moves what the kernel has seen, its ring buffer and its counts, into the recording. */
#pragma once

#include "capture/namer.h"
#include "capture/subjects.h"

struct collector;

/* All arguments are borrowed. */
struct collector *collector_new(const struct capture_options *options, struct probes *probes,
				struct subjects *subjects, struct namer *namer,
				struct recording *recording, GError **error);
void collector_free(struct collector *collector);

/* Readable when records should not wait. */
int collector_fd(const struct collector *collector);

/* Takes the records so far. It returns even if they come faster than it can take them. */
void collector_take_records(struct collector *collector);

/* Takes the records and counts so far. `last` says that the timers have stopped. */
void collector_take_counts(struct collector *collector, bool last);
