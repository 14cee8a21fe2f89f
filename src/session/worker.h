/*
 * Runs slow work, such as rendering and fsync, on a thread of its own at the usual priority. The
 * thread that drains the kernel's buffers then neither waits for it nor does it at nice -20.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zero is an idle one. It runs one job at a time, for one calling thread. */
struct worker {
	/* Private. */
	GThread *thread;
	void (*job)(void *context);
	void *context;
	bool is_busy;
};

/* First waits for the previous job. What the job uses is its own until it is known to have ended.
 */
void worker_run(struct worker *worker, void (*job)(void *context), void *context);

/* Both establish that the job has ended; the first only if it returns true. */
bool worker_is_idle(struct worker *worker);
void worker_wait(struct worker *worker);
