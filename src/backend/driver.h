/* What fills a recording while a command runs. The caller runs the loop and decides its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"

/* With the time that it takes, a recording's file is still committed every second. */
#define COLLECT_INTERVAL_NS (900 * NS_PER_MS)

struct compaction;

struct driver {
	void (*start)(struct driver *driver);

	/*
	 * Does the work that is due, after waiting until there is some, `fds` has input, or
	 * `until_ns`. Returns true when it has brought the recording up to date, which is at least
	 * every second while an output needs time.
	 */
	bool (*step)(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns);

	/* "1234 samples", for the progress line. The caller frees it. */
	char *(*describe_progress)(const struct driver *driver);

	/* With --exe, there may have been none yet. */
	bool (*has_had_target)(const struct driver *driver);

	/* How many of the followed processes are still running. */
	unsigned int (*count_running)(const struct driver *driver);

	/* Stops, and takes what is left. */
	void (*stop)(struct driver *driver);

	/* Then completes the recording with what is slow to find. */
	void (*finish)(struct driver *driver);

	void (*free)(struct driver *driver);

	/* For `options->dump`: takes every thread's stack, and returns how many threads there are.
	 */
	unsigned int (*dump)(struct driver *driver);

	/* The first brings the recording up to date before a compaction. The second keeps stacks.
	 */
	void (*flush)(struct driver *driver);
	void (*renew)(struct driver *driver, struct compaction *compaction);

	/* From now on takes one sample for so many, and weighs it so. */
	void (*thin)(struct driver *driver, unsigned int factor);
	uint64_t (*spent_in_kernel_ns)(const struct driver *driver);
};

/* Waits as a step does, on its own descriptors and the caller's. */
void driver_wait(const int *own, size_t own_count, const int *fds, size_t fd_count,
		 uint64_t until_ns);

/* Lets this process have as many descriptors as it may. */
void driver_raise_file_limit(void);
