/* Aggregates samples over the dimensions that an output does not distinguish. */
#pragma once

#include "recording/recording.h"

/* A name is both the kernel's and the program's, so each group has one thread_shown_name(). */
enum sums_threads {
	SUMS_ALL_THREADS,
	SUMS_BY_NAME,
	SUMS_BY_PROCESS, /* and name */
	SUMS_BY_THREAD, /* and name */
	SUMS_BY_TRACK, /* by tid, whatever its names; by shown name if there is no tid */
};

struct sums_grouping {
	enum sums_threads threads;
	uint64_t step_ns; /* times are rounded down to this; 0 drops them */
	guint first; /* earlier samples are left out */
	bool by_state; /* samples keep their `scheduling`, which state_of() needs */
};

/*
 * A new array of struct sample with one entry for each group and stack, ordered by thread, time and
 * stack. The last of a group's threads stands for all; for a track, see thread_labels.h.
 */
GArray *sums_new(const struct recording *recording, struct sums_grouping grouping);

/* The end of the last slice with samples, or the duration if that is later; at most --to. */
uint64_t sums_end_ns(const struct recording *recording);
