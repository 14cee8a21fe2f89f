/* One attempt to stop a thread without disturbing it, and to borrow it. Private to injection.c. */
#pragma once

#include "inject/remote_call/libraries.h"
#include "inject/remote_call/needs.h"
#include "inject/remote_call/remote_call.h"

struct attempts {
	pid_t pid;
	int maps; /* /proc/PID/maps, which reads nothing once the process has called exec */
	ino_t program;
	struct libraries *libraries;
	struct user_walk *walk;
	unsigned int *cut_transfers;
	/* Second choices. A wait that needs a restart fails if we are killed at that moment. */
	bool accepts_cut_stacks, accepts_restarts;

	/* A thread that may still be running the stub, and so is the only one that may be given it.
	 */
	pid_t stub_user;

	/* Of the thread last held, if the stop found it blocked in a system call; else 0. */
	u64 blocked_sp;

	/* While a thread is held. */
	struct held_thread thread;
	struct seccomp_filters *filters;
	struct remote_call *remote;
};

enum attempt_result {
	ATTEMPT_DONE,
	ATTEMPT_FAILED, /* with the error; no other thread would do better */
	ATTEMPT_GONE, /* the thread has exited */
	/* Why the thread was left alone for now. */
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

/* `call` is what the thread was blocked in a moment ago. Only ATTEMPT_DONE leaves it held. */
enum attempt_result attempt_hold(struct attempts *attempts, pid_t tid,
				 const struct blocked_call *call, GError **error);

/* Reads the held thread's filters into `filters`, if they can be read, and checks them. */
bool attempt_check_filters(struct attempts *attempts, const struct injection_needs *needs,
			   GError **error);

/* Holds the thread and, if it is safe, begins remote calls on it. */
enum attempt_result attempt_borrow(struct attempts *attempts, pid_t tid,
				   const struct blocked_call *call,
				   const struct injection_needs *needs, GError **error);

/* Ends any remote calls, and lets go of the held thread, if there is one. */
void attempt_release(struct attempts *attempts);

/* Brings `stub_user` up to date, as far as that can be done without stopping it. */
void attempt_find_stub_user(struct attempts *attempts);

/* Sets the error for an errno of held_thread.h or remote_call.h. Returns false. */
bool attempt_explain(const struct attempts *attempts, pid_t tid, int code, GError **error);
