/*
 * Reads the registers of a thread in a ptrace stop, and repairs the system call that the stop
 * interrupted. Only the thread that traces it may call these functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "abi/threads.h"

/* The kernel's internal errors for a system call that it may restart. Only a tracer sees them. */
#define ERESTARTSYS 512 /* the lowest */
#define ERESTARTNOINTR 513 /* always restarted */
#define ERESTARTNOHAND 514 /* restarted unless a signal handler runs */
#define ERESTART_RESTARTBLOCK 516 /* the highest; restarted with restart_syscall() */

/* Sets the sample's `cursor` and `native_end`, and `blocked`'s thread pointer and futex. */
void stopped_read_registers(pid_t tid, struct sample_record *sample,
			    struct blocked_thread *blocked);

/* All zero on failure, or if it is not a 64-bit thread. */
struct cursor stopped_read_cursor(pid_t tid);

/*
 * Some system calls fail with EINTR at any ptrace stop. This restarts such a call, unless that
 * would extend a timeout. `is_fresh` says that the call cannot have waited for long, so that any
 * may be restarted. A signal handler still interrupts it.
 */
void stopped_restart_call(pid_t tid, bool is_fresh);

/* Call this before stopped_restart_call(), to subtract the time slept from an epoll timeout. */
void stopped_shorten_epoll(pid_t tid, int slept_ms);

/* What a stop has done to a read or write. */
enum stopped_transfer {
	TRANSFER_WHOLE,
	/* A short read of zeros or random bytes. It is restarted, and must not be stopped again. */
	TRANSFER_REPEATED,
	TRANSFER_CUT, /* any other call that the stop gave a short count */
};

/*
 * Restarts a TRANSFER_REPEATED call, if `may_repeat`, and otherwise reports it as TRANSFER_WHOLE. A
 * TRANSFER_CUT call keeps its short count, and is reported only once.
 */
enum stopped_transfer stopped_repair_transfer(pid_t tid, bool may_repeat);

/* Classifies the call without changing it, and sets `number` to its system call number. */
enum stopped_transfer stopped_classify_transfer(pid_t tid, long *number);

/* Returns false unless the thread was blocked in a system call that the kernel will restart. */
bool stopped_read_interrupted_call(pid_t tid, long *number, uint64_t arguments[6]);

/* Whether the thread is returning from a system call with EINTR. */
bool stopped_call_has_failed(pid_t tid);

/* Whether the thread is returning from a system call. */
bool stopped_is_in_call(pid_t tid);
