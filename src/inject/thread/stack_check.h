/*
 * Decides by its whole stack whether a stopped thread can call dlopen().
 *
 * dlopen() allocates and takes the loader's locks, so no frame of the thread may be in the middle
 * of either: none in the loader, an allocator or the shim, no signal handler, and none in the C
 * library but those that started the thread and those of a call in which it is idle.
 */
#pragma once

#include "inject/remote_call/libraries.h"
#include "walk/user/user_walk.h"

enum stack_verdict {
	STACK_SAFE,
	/* The same as far as it can be unwound, and there is no signal frame in the rest. */
	STACK_SAFE_BUT_CUT,
	STACK_IN_LIBRARY,
	STACK_IN_HANDLER,
	STACK_IN_SHUTDOWN, /* it is freeing the interpreter that the shim would call */
	STACK_UNKNOWN,
	STACK_NOT_PTHREAD, /* its thread-local storage is not its own, or not the C library's */
};

/*
 * `walk` is only scratch space. If the stack runs through a file that has not been read yet, the
 * verdict is STACK_UNKNOWN, and `unread` gets an address for stack_check_prepare().
 */
enum stack_verdict stack_check(struct libraries *libraries, struct user_walk *walk, pid_t tid,
			       u64 *unread);

/* Reads the file at the address, which may take long. */
void stack_check_prepare(struct libraries *libraries, u64 address);
