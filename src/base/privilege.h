/*
 * Confines file capabilities (setcap), which this process has but its caller does not. They may
 * serve only to load BPF programs and to observe the caller's own processes. Capabilities that
 * would bypass the kernel's checks on files and processes are dropped at start-up, so the kernel
 * itself limits us to the caller's rights. BPF has no such checks: call privilege_may_observe()
 * first.
 *
 * Root is not confined, nor is a caller who has the capabilities in the ambient set.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Call this first in main(), with the last element of argv. Fails if the program is set-id, or if
 * its capabilities cannot be reduced.
 */
bool privilege_init(const char *last_argument, GError **error);

bool privilege_is_confined(void);

/* Drops the calling thread's file capabilities permanently, or aborts. Safe after fork(). */
void privilege_drop(void);

/*
 * The same for a forked child that holds no privileged descriptor. It also makes the child an
 * ordinary process of the caller's again: dumpable, and with the caller's whole environment.
 */
void privilege_drop_in_child(void);

/*
 * Returns false, with errno set, if we are confined and the caller fails the PTRACE_MODE_READ check
 * on the process: it is another user's, set-id, more capable, or not dumpable.
 */
bool privilege_may_observe(pid_t pid);

/* The same, but sets `error`, which may be NULL. */
bool privilege_check_observe(pid_t pid, GError **error);

/*
 * Fails if we are confined and the caller could not attach to the process with ptrace, which Yama
 * also restricts. A process's credentials can change after this check, so the tracer must also call
 * privilege_drop().
 */
bool privilege_check_ptrace(pid_t pid, GError **error);
