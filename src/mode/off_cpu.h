/* Takes in the time that threads spend off the CPU: as samples, or into a timeline. */
#pragma once

#include "backend/bpf/ring_reader.h"

struct waits;

/* The probes must have started, at `start_ns`. All arguments are borrowed. */
struct waits *waits_new(const struct capture_options *options, struct bpf_loader *loader,
			struct subjects *subjects, struct symbolizer *symbolizer,
			struct collector *collector, struct recording *recording, u64 start_ns);
void waits_free(struct waits *waits);

/* Reads the kernel's table of threads, which in a timeline ends an interval. */
void waits_tick(struct waits *waits);

/* Takes ended threads out of that table, and keeps them for the next tick. */
void waits_make_room(struct waits *waits);

/*
 * For a profile in periods. A wait refers to its stacks when it ends, so call the first before
 * stacks are aged, and the second during a compaction.
 */
void waits_refresh_stacks(struct waits *waits);
void waits_keep_stacks(struct waits *waits, struct compaction *compaction);

/* Stops the probes, and ends the waits that are still going on. */
void waits_stop(struct waits *waits);

/* What has been added to the samples, in microseconds. */
u64 waits_taken(const struct waits *waits);
