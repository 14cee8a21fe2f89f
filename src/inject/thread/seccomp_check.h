/* Checks whether a process's seccomp filters allow the system calls of an injection. */
#pragma once

#include "inject/remote_call/needs.h"
#include "inject/remote_call/seccomp_filter.h"

bool seccomp_is_strict(pid_t tid);

/* The number of filters on a thread; -1 if it has some, but the kernel does not say how many. */
int seccomp_count_filters(pid_t tid);

/* Runs the filters on each needed call, as if made from `pc`. `error` names the first denied. */
bool seccomp_check_filters(const struct seccomp_filters *filters,
			   const struct injection_needs *needs, u64 pc, GError **error);

/*
 * For a thread whose filters we may not read. If we have the same filters, as within one container,
 * a child of ours tries each call. Otherwise this fails.
 */
bool seccomp_check_by_trial(pid_t tid, const struct injection_needs *needs, GError **error);

/* Whether a thread in a ptrace stop uses syscall user dispatch, as in Wine, which raises SIGSYS. */
bool seccomp_dispatches_calls(pid_t tid);
