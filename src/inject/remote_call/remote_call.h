/*
 * Calls functions on a held thread, on a stack that is mapped for the purpose, with signals
 * blocked.
 *
 * The thread needs no tracer to get back to where it was: see stub_x86_64.S. So the tracer may die
 * at any instruction, or give up on a call that does not return.
 */
#pragma once

#include "abi/shim_needs.h"
#include "inject/remote_call/seccomp_filter.h"
#include "inject/remote_call/stub.h"

/* The system calls of the stub. */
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
	const struct stub *stub; /* which no thread may be using */
	const struct seccomp_filters *filters; /* the thread's, or NULL */
	u64 errno_location; /* the C library's function */
	int library_signal; /* the one that the C library needs, which is left unblocked */
	s64 dlerror_from_errno; /* see struct libraries */
};

struct remote_call;

/*
 * The thread and what `setup` points to are borrowed. These fail with errno, as held_thread.h has
 * it, after which only remote_call_end() may follow. This one returns NULL.
 */
struct remote_call *remote_call_begin(struct held_thread *thread, const struct remote_setup *setup);

/* An array of pthread_mutex_t in the target, and its functions for them. */
struct remote_locks {
	struct span mutexes;
	u64 try_lock, unlock;
};

/*
 * Holds `locks`, which may be NULL, during the call. If another thread has one of them, this fails
 * with EBUSY and nothing is called. A system call that the filters would answer with a signal fails
 * with EPERM instead.
 */
bool remote_call(struct remote_call *remote, const struct remote_locks *locks, u64 function,
		 u64 first, u64 second, u64 *result);

/* `fd` gets the descriptor, which is closed at the end, or an errno below 0. Once at the most. */
bool remote_call_create_memfd(struct remote_call *remote, u64 name, int *fd);

/* Copies bytes to the calls' stack, which has 16 KiB for them. Returns their address, or 0. */
u64 remote_call_push(struct remote_call *remote, const void *bytes, size_t size);

/* Puts the thread back, or leaves it to do so itself, and frees. It is still held. */
void remote_call_end(struct remote_call *remote);

/*
 * For a thread whose blocking write has been cut short: makes it write the rest when it is let go.
 * The stub must be free, or in use for this very write.
 */
bool remote_call_finish_write(const struct held_thread *thread, const struct stub *stub,
			      long number);
