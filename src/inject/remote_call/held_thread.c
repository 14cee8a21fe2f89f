#include "inject/remote_call/held_thread.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "inject/remote_call/helper.h"
#include "ptrace/pending_signals.h"

#define STOP_TIMEOUT_NS (2 * NS_PER_SECOND)
#define DETACH_TIMEOUT_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_US 500
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

static bool fail(int code)
{
	errno = code;
	return false;
}

/*
 * An exec or exit of the process blocks until the tracer has reaped its traced threads. Do not reap
 * a main thread, though: it may be a command that we launched, whose exit status is needed
 * elsewhere.
 */
static bool reap(pid_t tid)
{
	if (procfs_process_of(tid) != tid)
		waitpid(tid, NULL, __WALL | WNOHANG);
	return fail(ESRCH);
}

static bool await_stop(struct held_thread *thread, int *status, uint64_t end_ns)
{
	const int flags = __WALL | WNOHANG | WSTOPPED;

	for (useconds_t pause_us = 2;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
		siginfo_t info = { 0 };

		helper_reset_watchdogs();
		if (waitid(P_PID, thread->tid, &info, flags | WEXITED | WNOWAIT) < 0)
			return fail(ESRCH);
		if (info.si_pid && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
			return reap(thread->tid);
		if (info.si_pid && waitid(P_PID, thread->tid, &info, flags) == 0 && info.si_pid) {
			*status = info.si_status;
			thread->is_stopped = true;
			return true;
		}
		if (clock_now_ns() > end_ns)
			return fail(ETIMEDOUT);
		usleep(pause_us);
	}
}

static int event_of(int status)
{
	return status >> 8;
}

static int signal_of(int status)
{
	return status & 0xff;
}

static bool resume(struct held_thread *thread, enum __ptrace_request request, long signal_number)
{
	thread->is_stopped = false;
	return ptrace(request, thread->tid, NULL, signal_number) == 0;
}

bool held_thread_interrupt(struct held_thread *thread)
{
	uint64_t end_ns = clock_now_ns() + STOP_TIMEOUT_NS;
	int status = 0;

	/* Any ptrace stop consumes a PTRACE_INTERRUPT, so request it again after each signal. */
	do {
		int signal_number = signal_of(status) == SYSTEM_CALL_STOP ? 0 : signal_of(status);

		if (ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) < 0 ||
		    (thread->is_stopped && !resume(thread, PTRACE_CONT, signal_number)) ||
		    !await_stop(thread, &status, end_ns))
			return false;
	} while (event_of(status) != PTRACE_EVENT_STOP);
	if (signal_of(status) != SIGTRAP)
		return fail(EAGAIN);
	return true;
}

bool held_thread_begin(struct held_thread *thread, pid_t tid)
{
	*thread = (struct held_thread){ tid };
	helper_reset_watchdogs();
	thread->is_attached = ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0;
	if (thread->is_attached && held_thread_interrupt(thread))
		return true;

	int code = errno;

	held_thread_end(thread);
	return fail(code);
}

bool held_thread_step(struct held_thread *thread, struct __ptrace_syscall_info *call,
		      uint64_t end_ns)
{
	int status = 0;

	do {
		if (!resume(thread, PTRACE_SYSCALL, event_of(status) ? 0 : signal_of(status)) ||
		    !await_stop(thread, &status, end_ns))
			return false;
		/*
		 * This is a group-stop, unless its signal is SIGTRAP: that only reports a SIGCONT.
		 */
		if (event_of(status) && signal_of(status) != SIGTRAP)
			return fail(EAGAIN);
	} while (signal_of(status) != SYSTEM_CALL_STOP);
	return ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(*call), call) > 0;
}

void held_thread_end(struct held_thread *thread)
{
	int status;

	if (thread->is_stopped)
		pending_signals_await_main_thread(thread->tid);
	/* PTRACE_DETACH fails for a thread that is running, or being killed. */
	while (thread->is_attached && ptrace(PTRACE_DETACH, thread->tid, NULL, NULL) < 0) {
		ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
		if (!await_stop(thread, &status, clock_now_ns() + DETACH_TIMEOUT_NS))
			break;
		/* In a signal-delivery-stop, pass the signal on. */
		if (!event_of(status) && signal_of(status) != SYSTEM_CALL_STOP &&
		    ptrace(PTRACE_DETACH, thread->tid, NULL, (long)signal_of(status)) == 0)
			break;
	}
	*thread = (struct held_thread){ 0 };
	helper_stop_watchdogs();
}

bool held_thread_write(const struct held_thread *thread, uint64_t address, const void *bytes,
		       size_t size)
{
	struct iovec local = { (void *)bytes, size }, remote = { (void *)address, size };

	return process_vm_writev(thread->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool held_thread_write_code(const struct held_thread *thread, uint64_t address, const void *bytes,
			    size_t size)
{
	for (size_t offset = 0; offset < size; offset += sizeof(long)) {
		long word;

		memcpy(&word, (const char *)bytes + offset, sizeof(word));
		if (ptrace(PTRACE_POKETEXT, thread->tid, address + offset, word) < 0)
			return false;
	}
	return true;
}
