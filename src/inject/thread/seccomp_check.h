/* Whether a process's seccomp filters allow the system calls of an injection. */
#pragma once

#include "inject/remote_call/needs.h"
#include "inject/remote_call/seccomp_filter.h"

bool seccomp_is_strict(pid_t tid);

/* How many filters a thread has; -1 if it has some, but the kernel does not say how many. */
int seccomp_count_filters(pid_t tid);

/* For calls that are made from `pc`. The error names the first that is not allowed. */
bool seccomp_check_filters(const struct seccomp_filters *filters,
			   const struct injection_needs *needs, u64 pc, GError **error);

/*
 * For a thread whose filters we may not read. If they are the very ones that we have too, as in one
 * container, a child of ours tries the calls. Otherwise this fails.
 */
bool seccomp_check_by_trial(pid_t tid, const struct injection_needs *needs, GError **error);

/* Whether a thread that ptrace has stopped gets SIGSYS for calls from foreign code, as in Wine. */
bool seccomp_dispatches_calls(pid_t tid);
