/*
 * A tracee: one thread of another process, attached with PTRACE_SEIZE and stopped. Signals that
 * arrive for it are passed on. A tracee that never stops can be detached only by the tracer's exit,
 * so use this only in a job of inject/remote_call/helper.h.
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
 * These functions return false, with errno set, on failure: ESRCH if the thread has exited, EAGAIN
 * if it is in a group-stop (job control), and ETIMEDOUT if it did not stop in time.
 */

/* Attaches to the thread and stops it. EPERM if ptrace is denied, or it already has a tracer. */
bool held_thread_begin(struct held_thread *thread, pid_t tid);

/* Moves from a syscall-stop to a PTRACE_EVENT_STOP, where signals and restarts are handled. */
bool held_thread_interrupt(struct held_thread *thread);

/* Runs the thread to its next system call entry or exit (PTRACE_SYSCALL). */
bool held_thread_step(struct held_thread *thread, struct __ptrace_syscall_info *call,
		      uint64_t end_ns);

/* Detaches, and sets `tid` to 0. */
void held_thread_end(struct held_thread *thread);

/*
 * Both write all `size` bytes, or return false. The first needs writable memory. The second uses
 * PTRACE_POKETEXT, and needs whole, aligned words.
 */
bool held_thread_write(const struct held_thread *thread, uint64_t address, const void *bytes,
		       size_t size);
bool held_thread_write_code(const struct held_thread *thread, uint64_t address, const void *bytes,
			    size_t size);
