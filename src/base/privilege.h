/*
 * Confines file capabilities (setcap), which this process has and its caller does not. They serve
 * only to load BPF programs and to observe the caller's own processes. Those that would get round
 * the kernel's checks on files and processes are given up at the start, so the kernel itself holds
 * us to the caller's rights. BPF has no such checks: ask privilege_may_observe() first.
 *
 * Root, and a caller who holds the capabilities as ambient ones, are not confined.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Call it first of all, with the last of main()'s arguments. Fails if the program is set-id, or if
 * it cannot be confined.
 */
bool privilege_init(const char *last_argument, GError **error);

bool privilege_is_confined(void);

/* Gives up the file capabilities of the calling thread for good, or aborts. Safe after fork(). */
void privilege_drop(void);

/*
 * The same in a forked child that holds no privileged descriptor, which also becomes an ordinary
 * process of the caller's again: dumpable, and with the caller's whole environment.
 */
void privilege_drop_in_child(void);

/*
 * False if we are confined and the kernel would not show the caller the process's mappings
 * (PTRACE_MODE_READ): it is another user's, set-id, more capable or not dumpable. Sets errno.
 */
bool privilege_may_observe(pid_t pid);

/* The same with an error, which may be NULL. */
bool privilege_check_observe(pid_t pid, GError **error);

/*
 * Fails if we are confined and the caller could not attach to the process with ptrace, which Yama
 * has a say in too. A process can change at any time, so the tracer must call privilege_drop() too.
 */
bool privilege_check_ptrace(pid_t pid, GError **error);
