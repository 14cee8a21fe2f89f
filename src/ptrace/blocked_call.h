/*
 * The system call that a thread is blocked in, and what a ptrace stop would do to it.
 *
 * The kernel resumes most waits after a stop as if nothing had happened. But a transfer that is
 * half done returns its short count, and some waits fail with EINTR even in a program that has no
 * signal handler. Restarting such a wait starts its timeout again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum stop_effect {
	STOP_HARMLESS,
	STOP_NEEDS_RESTART, /* harmless too, if the tracer lives to call blocked_call_restart() */
	STOP_CUTS_TRANSFER,
	STOP_RESETS_TIMEOUT,
	STOP_TOO_SOON, /* it has been woken in some call, and is yet to return from it */
	STOP_UNKNOWN, /* the call is not a wait that we know */
};

struct blocked_call {
	enum stop_effect effect;
	bool is_blocked;
	/* These are known only if it is, and then `pc` is not 0, unless we may not see them. */
	long number;
	uint64_t arguments[6], sp, pc;
	/* For an epoll wait that must be restarted with what is left of its timeout. */
	int slept_ms;
	uint64_t switches;
};

/* Does not stop the thread. It may move the calling thread to another CPU. */
struct blocked_call blocked_call_read(pid_t tid);

/* Once ptrace has stopped the thread: restarts its wait, if the stop made that fail. */
void blocked_call_restart(pid_t tid, const struct blocked_call *call);

/* Whether this call waits for an event, as opposed to a lock or the end of a transfer. */
bool blocked_call_is_idle(long number, const uint64_t arguments[6]);
