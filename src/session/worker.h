/*
 * Runs slow work, such as rendering and fsync, on its own thread at normal priority. The thread
 * that drains the kernel's buffers then neither waits for that work nor does it at nice -20.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A zeroed worker is idle. It runs one job at a time, and only one thread may control it. */
struct worker {
	/* Private. */
	GThread *thread;
	void (*job)(void *context);
	void *context;
	bool is_busy;
};

/* Waits for the previous job first. The job owns its data until it is known to have ended. */
void worker_run(struct worker *worker, void (*job)(void *context), void *context);

/* Both synchronise with the end of the job; worker_is_idle() only if it returns true. */
bool worker_is_idle(struct worker *worker);
void worker_wait(struct worker *worker);
