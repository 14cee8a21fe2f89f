/* One attempt to stop a thread harmlessly and begin remote calls on it. Private to injection.c. */
#pragma once

#include "inject/remote_call/libraries.h"
#include "inject/remote_call/needs.h"
#include "inject/remote_call/remote_call.h"

/* The state that the attempts of one injection share. */
struct attempts {
	pid_t pid;
	int maps; /* /proc/PID/maps, which reads as empty after an exec */
	ino_t program;
	struct libraries *libraries;
	struct user_walk *walk;
	unsigned int *cut_transfers;
	/* Fallbacks. A wait that needs a restart fails with EINTR if we are killed just then. */
	bool accepts_cut_stacks, accepts_restarts;

	/* A thread that may still be running the stub. No other thread may use it meanwhile. */
	pid_t stub_owner_tid;

	/*
	 * The last tracee's stack pointer, if it was stopped while blocked in a system call; or 0.
	 */
	u64 blocked_sp;

	/* These are valid while a thread is attached. */
	struct held_thread thread;
	struct seccomp_filters *filters;
	struct remote_call *remote;
};

enum attempt_result {
	ATTEMPT_DONE,
	ATTEMPT_FAILED, /* `error` is set, and no other thread would do better */
	ATTEMPT_GONE, /* the thread has exited */
	/* Reasons to skip the thread for now. */
	ATTEMPT_NEEDS_RESTART,
	ATTEMPT_IN_KERNEL,
	ATTEMPT_IN_TRANSFER,
	ATTEMPT_IN_TIMED_WAIT,
	ATTEMPT_IN_OTHER_CALL,
	ATTEMPT_IN_LIBRARY,
	ATTEMPT_IN_HANDLER,
	ATTEMPT_IN_SHUTDOWN,
	ATTEMPT_IN_UNKNOWN_CODE,
	ATTEMPT_NOT_PTHREAD,
	ATTEMPT_IN_STUB,
	ATTEMPT_LOADER_IS_LOCKED,
	ATTEMPT_STACK_IS_CUT,
	ATTEMPT_RESULTS,
};

struct blocked_call;

/* Stops the thread, which was just seen in `call`. Only ATTEMPT_DONE leaves it attached. */
enum attempt_result attempt_hold(struct attempts *attempts, pid_t tid,
				 const struct blocked_call *call, GError **error);

/* Reads the tracee's seccomp filters into `filters`, if permitted, and checks `needs`. */
bool attempt_check_filters(struct attempts *attempts, const struct injection_needs *needs,
			   GError **error);

/* Stops the thread and, if it is safe, begins remote calls on it, in `remote`. */
enum attempt_result attempt_begin_calls(struct attempts *attempts, pid_t tid,
					const struct blocked_call *call,
					const struct injection_needs *needs, GError **error);

/* Ends any remote calls, and detaches from the tracee, if there is one. */
void attempt_release(struct attempts *attempts);

/* Updates `stub_owner_tid`, as far as that is possible without stopping the thread. */
void attempt_find_stub_owner(struct attempts *attempts);

/* Sets `error` for an errno `code` from held_thread.h or remote_call.h. Returns false. */
bool attempt_explain(const struct attempts *attempts, pid_t tid, int code, GError **error);
