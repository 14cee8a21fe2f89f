/*
 * Runs the ptrace work of an injection in a helper: a child process in its own session. Where Yama
 * lets only transect itself trace the target, a thread is used instead.
 *
 * A tracee waits for its tracer, so stopping the tracer freezes the tracee. Ctrl-Z, SIGSTOP and
 * SIGKILL for transect do not reach the helper, which finishes the current remote call and exits.
 * If the helper itself is stopped while it has a tracee, a timer sends it SIGCONT. If it is killed,
 * the tracee finishes the call by itself.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A job runs on a copy of our memory. Only `shared` and `error`, which is not NULL, come back. */
typedef bool helper_job(void *context, void *shared, GError **error);

/* Runs the job and waits for it. `shared`, of `shared_size` bytes, is copied there and back. */
bool helper_run(pid_t target, helper_job *job, void *context, void *shared, size_t shared_size,
		GError **error);

/*
 * The remaining functions are for the job. While it has a tracee it must call
 * helper_reset_watchdogs() often, and afterwards helper_stop_watchdogs().
 */
void helper_reset_watchdogs(void);
void helper_stop_watchdogs(void);

/* Whether transect has died, in which case the job should stop. */
bool helper_is_orphaned(void);
