/* A thread that ptrace has stopped. All of this is for the thread that traces it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "abi/threads.h"

/* Sets the sample's cursor and `native_end`, and what `blocked` has of registers. */
void stopped_read_registers(pid_t tid, struct sample_record *sample,
			    struct blocked_thread *blocked);

/* All zero if it is not a 64-bit thread. */
struct cursor stopped_read_cursor(pid_t tid);

/*
 * Some system calls fail with EINTR at any stop. This has one made again, unless that would stretch
 * a timeout: `is_fresh` says that none can have run for long. A signal's handler still ends it.
 */
void stopped_restart_call(pid_t tid, bool is_fresh);

/* Before that: takes the time that an epoll wait has slept off its timeout. */
void stopped_shorten_epoll(pid_t tid, int slept_ms);

enum stopped_transfer {
	TRANSFER_WHOLE,
	TRANSFER_REPEATED, /* it must now run to its end, without another stop */
	TRANSFER_CUT,
};

/* A stop also ends a long read or write early. One of zeros or random bytes is made again. */
enum stopped_transfer stopped_mend_transfer(pid_t tid, bool may_repeat);

/* Only tells what that would find, and the system call's number. */
enum stopped_transfer stopped_judge_transfer(pid_t tid, long *number);

/* Returns false unless it was blocked in a system call that the kernel is about to restart. */
bool stopped_read_interrupted_call(pid_t tid, long *number, uint64_t arguments[6]);

/* Whether it is returning from a system call with EINTR. */
bool stopped_call_has_failed(pid_t tid);

/* Whether it is returning from a system call. */
bool stopped_is_in_call(pid_t tid);
