/*
 * Decides from its whole stack whether a stopped thread can safely call dlopen().
 *
 * dlopen() allocates and takes the dynamic loader's locks, so the thread must not be in the middle
 * of either. It may have no frame in the loader, an allocator, the shim or a signal handler. Its
 * only libc frames may be those that started the thread, and those of an idle wait.
 */
#pragma once

#include "inject/remote_call/libraries.h"
#include "walk/user/user_walk.h"

enum stack_verdict {
	STACK_SAFE,
	/* Safe as far as it can be unwound, and the rest has no signal frame. */
	STACK_SAFE_BUT_CUT,
	STACK_IN_LIBRARY,
	STACK_IN_HANDLER,
	STACK_IN_SHUTDOWN, /* the thread is freeing the interpreter that the shim would call */
	STACK_UNKNOWN,
	STACK_NOT_PTHREAD, /* its thread-local storage is not its own, or not libc's */
};

/*
 * `walk` is only scratch space. If the stack passes through a file whose CFI is not loaded yet, the
 * verdict is STACK_UNKNOWN, and `unread` gets an address to pass to stack_check_prepare().
 */
enum stack_verdict stack_check(struct libraries *libraries, struct user_walk *walk, pid_t tid,
			       u64 *unread);

/* Loads the CFI and symbols of the file that is mapped at `address`, which may be slow. */
void stack_check_prepare(struct libraries *libraries, u64 address);
