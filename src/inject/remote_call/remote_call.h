/*
 * Calls functions in another process, on a thread that ptrace has stopped. They run on a stack that
 * is mapped for the purpose, with signals blocked.
 *
 * The thread restores its own state without a tracer: see stub_code.S. So the tracer may die at any
 * instruction, or give up on a call that does not return.
 */
#pragma once

#include "abi/shim_needs.h"
#include "inject/remote_call/seccomp_filter.h"
#include "inject/remote_call/stub.h"

/* The system calls that the stub makes. */
#define REMOTE_CALL_CALLS                                                                          \
	NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, STUB_STACK_BYTES, PROT_READ | PROT_WRITE,          \
		    MAP_PRIVATE | MAP_ANONYMOUS, -1),                                              \
		NEEDED_CALL(munmap, CALL_MUST_SUCCEED, 0, STUB_STACK_BYTES),                       \
		NEEDED_CALL(rt_sigprocmask, CALL_MUST_SUCCEED, SIG_SETMASK, 0, 0, sizeof(u64)),    \
		NEEDED_CALL(getpid, CALL_MAY_FAIL),                                                \
		NEEDED_CALL(ppoll, CALL_MAY_FAIL, 0, 0, 1 /* a timeout */),                        \
		NEEDED_CALL(restart_syscall, CALL_MAY_FAIL),                                       \
		NEEDED_CALL(close, CALL_MUST_SUCCEED, -1)

struct remote_setup {
	const struct stub *stub; /* no thread may be running it */
	const struct seccomp_filters *filters; /* the thread's, or NULL */
	u64 errno_location; /* the address of __errno_location() */
	int library_signal; /* libc's internal signal, which stays unblocked */
	s64 dlerror_from_errno; /* see struct libraries */
};

struct remote_call;

/*
 * Installs the stub and maps the stack. `thread`, and what `setup` points to, must outlive the
 * result. Returns NULL on failure.
 *
 * This and the functions below set errno as in held_thread.h. After a failure, only
 * remote_call_end() may follow.
 */
struct remote_call *remote_call_begin(struct held_thread *thread, const struct remote_setup *setup);

/* An array of pthread_mutex_t in the target, and its functions to try-lock and unlock them. */
struct remote_locks {
	struct span mutexes;
	u64 try_lock, unlock;
};

/*
 * Calls `function` with two arguments, while holding `locks`, which may be NULL. If another thread
 * holds one of them, this fails with EBUSY and calls nothing. A system call for which a seccomp
 * filter would raise a signal fails with EPERM instead.
 */
bool remote_call(struct remote_call *remote, const struct remote_locks *locks, u64 function,
		 u64 first, u64 second, u64 *result);

/* Sets `fd` to the descriptor, which is closed at the end, or to -errno. Call it once at most. */
bool remote_call_create_memfd(struct remote_call *remote, u64 name, int *fd);

/* Copies bytes to the remote stack, which has 16 KiB for them. Returns their address, or 0. */
u64 remote_call_push(struct remote_call *remote, const void *bytes, size_t size);

/* Restores the thread, or leaves that to the stub, and frees `remote`. It does not detach. */
void remote_call_end(struct remote_call *remote);

/*
 * For a thread whose blocking write was cut short by the stop: makes it write the rest once it is
 * resumed. The stub must be unused, or in use for this same write.
 */
bool remote_call_finish_write(const struct held_thread *thread, const struct stub *stub,
			      long number);
