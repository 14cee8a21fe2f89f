/*
 * Runs the ptrace work of an injection in a child process with a session of its own.
 *
 * A tracee waits for its tracer, so a tracer that is stopped freezes it. Ctrl-Z, SIGSTOP and
 * SIGKILL for transect do not reach the helper, which finishes the call in hand and exits. If the
 * helper itself is stopped while it holds a thread, a timer continues it. If it is killed, the
 * thread finishes alone.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* It works on a copy of our memory. Only the error, which is never NULL, comes back, and what it
 * writes to `shared`. */
typedef bool helper_job(void *context, void *shared, GError **error);

/* Waits for the job's end. `shared` is `shared_size` bytes, copied to the helper and back. */
bool helper_run(pid_t target, helper_job *job, void *context, void *shared, size_t shared_size,
		GError **error);

/* The rest is for the job. It must call the first of these often while it holds a thread. */
void helper_keep_holding(void);
void helper_stop_holding(void);

/* Whether transect has died, so that the job should not be taken further. */
bool helper_is_orphaned(void);
