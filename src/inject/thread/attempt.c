#include "inject/thread/attempt.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/procfs.h"
#include "inject/remote_call/errors.h"
#include "inject/remote_call/loader_locks.h"
#include "inject/thread/seccomp_check.h"
#include "inject/thread/stack_check.h"
#include "ptrace/blocked_call.h"
#include "ptrace/stopped.h"

/* libc signals every thread with this for setuid() and the like, and waits for them all. */
#define GLIBC_SETXID_SIGNAL 33
#define MUSL_SYNCCALL_SIGNAL 34

static pid_t tracer_of(pid_t tid)
{
	g_autofree char *field = procfs_status(tid, "TracerPid");

	return field ? procfs_process_of((pid_t)strtol(field, NULL, 10)) : 0;
}

static bool explain_denial(pid_t tid, GError **error)
{
	pid_t tracer = tracer_of(tid);
	struct procfs_thread thread;

	if (!tracer || !procfs_read_thread(tracer, &thread))
		return inject_fail(error, "the kernel does not allow it\nIt takes root or "
					  "CAP_SYS_PTRACE, and kernel.yama.ptrace_scope below 3.");

	g_autofree char *name = g_strescape(thread.name, NULL);

	return inject_fail(error,
			   "process %d (%s) is attached to it by ptrace\n"
			   "A thread can have one tracer only, so end that one first.",
			   tracer, name);
}

static bool has_same_program(const struct attempts *attempts)
{
	char byte;

	return pread(attempts->maps, &byte, 1, 0) == 1 &&
	       procfs_program(attempts->pid) == attempts->program;
}

static bool explain_exit_or_exec(const struct attempts *attempts, GError **error)
{
	if (procfs_is_ending(attempts->pid) || !procfs_program(attempts->pid))
		return inject_fail(error, INJECT_EXITED);
	return inject_fail(error, "it has exited, or begun to run another program\n"
				  "If it is still there, try again.");
}

bool attempt_explain(const struct attempts *attempts, pid_t tid, int code, GError **error)
{
	switch (code) {
	case ESRCH:
		return explain_exit_or_exec(attempts, error);
	case EAGAIN:
		return inject_fail(error, "it is stopped\nResume it first, with kill -CONT.");
	case EBUSY:
		return inject_error(
			error, INJECT_TRY_AGAIN,
			"another thread keeps the dynamic loader locked\nTry again later.");
	case EPERM:
		return explain_denial(tid, error);
	case ETIMEDOUT:
		return inject_fail(error,
				   "thread %d is stuck in the kernel, or waiting for a lock\n"
				   "It will resume by itself. Try again later.",
				   tid);
	default:
		return inject_fail(error, "thread %d could not be prepared: %s\nTry again later.",
				   tid, g_strerror(code));
	}
}

void attempt_find_stub_owner(struct attempts *attempts)
{
	const struct stub *stub = &attempts->libraries->stub;
	struct blocked_call call = { 0 };

	if (attempts->stub_owner_tid)
		call = blocked_call_read(attempts->stub_owner_tid);
	if (attempts->stub_owner_tid &&
	    (!procfs_thread_is_alive(attempts->stub_owner_tid) ||
	     (call.pc && !stub_is_in_use(stub, attempts->stub_owner_tid, call.pc, call.sp))))
		attempts->stub_owner_tid = 0;
}

/* A read or write may have begun just before the stop, which then gave it a short count. */
static void repair_transfer(struct attempts *attempts, const struct cursor *cursor)
{
	const struct stub *stub = &attempts->libraries->stub;
	pid_t tid = attempts->thread.tid;
	long number;
	enum stopped_transfer transfer = stopped_classify_transfer(tid, &number);
	bool is_finishing = cursor->pc == stub_address(stub, stub_written);

	if (transfer == TRANSFER_REPEATED)
		stopped_repair_transfer(tid, true);
	if (transfer != TRANSFER_CUT)
		return;
	if ((number == SYS_write || number == SYS_sendto) &&
	    (!attempts->stub_owner_tid || is_finishing) &&
	    remote_call_finish_write(&attempts->thread, stub, number))
		attempts->stub_owner_tid = tid;
	else
		++*attempts->cut_transfers;
}

static bool is_thread_of(pid_t pid, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d", pid, tid);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

enum attempt_result attempt_hold(struct attempts *attempts, pid_t tid,
				 const struct blocked_call *call, GError **error)
{
	static const enum attempt_result by_effect[] = {
		[STOP_HARMLESS] = ATTEMPT_DONE,
		[STOP_NEEDS_RESTART] = ATTEMPT_NEEDS_RESTART,
		[STOP_CUTS_TRANSFER] = ATTEMPT_IN_TRANSFER,
		[STOP_RESETS_TIMEOUT] = ATTEMPT_IN_TIMED_WAIT,
		[STOP_TOO_SOON] = ATTEMPT_IN_KERNEL,
		[STOP_UNKNOWN] = ATTEMPT_IN_OTHER_CALL,
	};

	if (call->effect != STOP_HARMLESS &&
	    (call->effect != STOP_NEEDS_RESTART || !attempts->accepts_restarts))
		return by_effect[call->effect];
	if (!held_thread_begin(&attempts->thread, tid)) {
		int code = errno;

		if (code == ESRCH || !procfs_thread_is_alive(tid) ||
		    (code == EPERM && tracer_of(tid) == getpid()))
			return ATTEMPT_GONE;
		attempt_explain(attempts, tid, code, error);
		return ATTEMPT_FAILED;
	}
	blocked_call_restart(tid, call);
	/* An exec by another thread would kill this one, so the check holds while it is stopped. */
	if (!is_thread_of(attempts->pid, tid) || !has_same_program(attempts)) {
		attempt_release(attempts);
		return ATTEMPT_GONE;
	}

	struct cursor cursor = stopped_read_cursor(tid);

	attempts->blocked_sp = stopped_read_interrupted_call(tid, &(long){ 0 }, (uint64_t[6]){ 0 })
				       ? cursor.registers[CPU_SP]
				       : 0;
	if (tid == attempts->stub_owner_tid &&
	    !stub_is_in_use(&attempts->libraries->stub, tid, cursor.pc, cursor.registers[CPU_SP]))
		attempts->stub_owner_tid = 0;
	repair_transfer(attempts, &cursor);
	return ATTEMPT_DONE;
}

bool attempt_check_filters(struct attempts *attempts, const struct injection_needs *needs,
			   GError **error)
{
	const struct libraries *libraries = attempts->libraries;
	pid_t tid = attempts->thread.tid;

	if (seccomp_dispatches_calls(tid))
		return inject_refuse(error, "it traps system calls with syscall user dispatch");
	if (!seccomp_count_filters(tid))
		return true;
	attempts->filters = seccomp_filters_read(tid);
	if (!attempts->filters)
		return seccomp_check_by_trial(tid, needs, error);
	/* A filter can test the instruction pointer, so check calls from both libc and the stub. */
	return seccomp_check_filters(attempts->filters, needs, libraries->dlopen, error) &&
	       seccomp_check_filters(attempts->filters, needs, libraries->stub.place.address,
				     error);
}

static bool loader_is_locked(const struct attempts *attempts, pid_t tid)
{
	return loader_locks_are_held(tid, attempts->libraries->loader_locks.mutexes);
}

/* Checks whether the stopped thread is safe for remote calls. stack_check() sets `unread`. */
static enum attempt_result check_thread(struct attempts *attempts, u64 *unread)
{
	static const enum attempt_result by_verdict[] = {
		[STACK_SAFE] = ATTEMPT_DONE,
		[STACK_SAFE_BUT_CUT] = ATTEMPT_STACK_IS_CUT,
		[STACK_IN_LIBRARY] = ATTEMPT_IN_LIBRARY,
		[STACK_IN_HANDLER] = ATTEMPT_IN_HANDLER,
		[STACK_IN_SHUTDOWN] = ATTEMPT_IN_SHUTDOWN,
		[STACK_UNKNOWN] = ATTEMPT_IN_UNKNOWN_CODE,
		[STACK_NOT_PTHREAD] = ATTEMPT_NOT_PTHREAD,
	};
	pid_t tid = attempts->thread.tid;

	if (attempts->stub_owner_tid)
		return ATTEMPT_IN_STUB;

	enum attempt_result result =
		by_verdict[stack_check(attempts->libraries, attempts->walk, tid, unread)];

	if (result != ATTEMPT_DONE &&
	    (result != ATTEMPT_STACK_IS_CUT || !attempts->accepts_cut_stacks))
		return result;
	/*
	 * The locks are recursive, so the stub's try-lock would succeed if this thread held them.
	 */
	return loader_is_locked(attempts, tid) ? ATTEMPT_LOADER_IS_LOCKED : ATTEMPT_DONE;
}

/* Parsing a large ELF file is slow, so detach from the thread meanwhile, and then stop it again. */
static enum attempt_result hold_and_check(struct attempts *attempts, pid_t tid,
					  struct blocked_call call, GError **error)
{
	for (;; call = blocked_call_read(tid)) {
		enum attempt_result result = attempt_hold(attempts, tid, &call, error);
		u64 unread = 0;

		if (result == ATTEMPT_DONE)
			result = check_thread(attempts, &unread);
		if (!unread)
			return result;
		attempt_release(attempts);
		stack_check_prepare(attempts->libraries, unread);
	}
}

static bool begin_calls(struct attempts *attempts, GError **error)
{
	const struct libraries *libraries = attempts->libraries;
	struct remote_setup setup = {
		.stub = &libraries->stub,
		.filters = attempts->filters,
		.errno_location = libraries->errno_location,
		.dlerror_from_errno = libraries->dlerror_from_errno,
		.library_signal = libraries->is_musl ? MUSL_SYNCCALL_SIGNAL : GLIBC_SETXID_SIGNAL,
	};

	attempts->remote = remote_call_begin(&attempts->thread, &setup);
	if (!attempts->remote)
		return attempt_explain(attempts, attempts->thread.tid, errno, error);
	return true;
}

enum attempt_result attempt_begin_calls(struct attempts *attempts, pid_t tid,
					const struct blocked_call *call,
					const struct injection_needs *needs, GError **error)
{
	if (attempts->stub_owner_tid && attempts->stub_owner_tid != tid)
		return ATTEMPT_IN_STUB;
	if (loader_is_locked(attempts, tid))
		return ATTEMPT_LOADER_IS_LOCKED;

	enum attempt_result result = hold_and_check(attempts, tid, *call, error);

	if (result == ATTEMPT_IN_LIBRARY && needs->is_signal_safe)
		result = ATTEMPT_DONE;
	if (result == ATTEMPT_DONE &&
	    !(attempt_check_filters(attempts, needs, error) && begin_calls(attempts, error)))
		result = ATTEMPT_FAILED;
	if (result != ATTEMPT_DONE)
		attempt_release(attempts);
	if (result == ATTEMPT_GONE && !has_same_program(attempts)) {
		explain_exit_or_exec(attempts, error);
		return ATTEMPT_FAILED;
	}
	return result;
}

void attempt_release(struct attempts *attempts)
{
	if (!attempts->thread.tid)
		return;
	if (attempts->remote) {
		g_clear_pointer(&attempts->remote, remote_call_end);
		attempts->stub_owner_tid =
			stub_owner_tid(&attempts->libraries->stub, attempts->pid);
	}
	g_clear_pointer(&attempts->filters, seccomp_filters_free);
	held_thread_end(&attempts->thread);
}
