/*
 * One thread of another process, stopped by ptrace. Signals that arrive for it are passed on.
 * A thread that never stops is let go only by the tracer's exit, so this is for
 * inject/remote_call/helper.h.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

struct held_thread {
	pid_t tid;
	bool is_attached, is_stopped;
};

/*
 * Each of these returns false, with errno, on failure: ESRCH if the thread has exited, EAGAIN if
 * job control has stopped it, and ETIMEDOUT if it did not get there in time.
 */

/* Attaches and stops it. EPERM if ptrace is not allowed, or the thread has a tracer. */
bool held_thread_begin(struct held_thread *thread, pid_t tid);

/* From a system call stop: stops it where the kernel delivers signals and restarts calls. */
bool held_thread_interrupt(struct held_thread *thread);

/* Runs it to its next entry to, or exit from, a system call. */
bool held_thread_step(struct held_thread *thread, struct __ptrace_syscall_info *call,
		      uint64_t end_ns);

/* Sets `tid` to 0. */
void held_thread_end(struct held_thread *thread);

/* All `size` bytes, or false. The first needs writable memory; the second, whole aligned words. */
bool held_thread_write(const struct held_thread *thread, uint64_t address, const void *bytes,
		       size_t size);
bool held_thread_write_code(const struct held_thread *thread, uint64_t address, const void *bytes,
			    size_t size);
