/*
 * Finds the system call that a thread is blocked in, and predicts what a ptrace stop would do to
 * it.
 *
 * The kernel restarts most waits transparently after a stop. But a partly done read or write
 * returns a short count, and some waits fail with EINTR even in a program without signal handlers.
 * Restarting such a wait also restarts its timeout.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum stop_effect {
	STOP_HARMLESS,
	STOP_NEEDS_RESTART, /* harmless too, if the tracer lives to call blocked_call_restart() */
	STOP_CUTS_TRANSFER, /* a read or write would return a short count */
	STOP_RESETS_TIMEOUT,
	STOP_TOO_SOON, /* the thread has been woken in a system call, and has not yet returned */
	STOP_UNKNOWN, /* the call is not a wait that we know */
};

struct blocked_call {
	enum stop_effect effect;
	bool is_blocked;
	/* From /proc/TID/syscall. `pc` is 0 if the thread runs, or if that file is unreadable. */
	long number;
	uint64_t arguments[6], sp, pc;
	/* For an epoll wait that must be restarted with the remainder of its timeout. */
	int slept_ms;
	uint64_t switches;
};

/* Does not stop the thread. It may migrate the calling thread to another CPU. */
struct blocked_call blocked_call_read(pid_t tid);

/* Call this once the thread is in a ptrace stop. Restarts its wait if the stop caused EINTR. */
void blocked_call_restart(pid_t tid, const struct blocked_call *call);

/* Whether this call waits for an event, rather than for a lock or the end of a transfer. */
bool blocked_call_is_idle(long number, const uint64_t arguments[6]);
