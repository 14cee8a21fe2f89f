#include "inject/thread/seccomp_check.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "base/watchdog.h"
#include "inject/remote_call/errors.h"

#define TRIAL_TIMEOUT_NS NS_PER_SECOND
/* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, from Linux 6.4. */
#define GET_DISPATCH_CONFIG 0x4211

int seccomp_count_filters(pid_t tid)
{
	if (procfs_status_number(tid, "Seccomp", SECCOMP_MODE_DISABLED) == SECCOMP_MODE_DISABLED)
		return 0;
	return (int)procfs_status_number(tid, "Seccomp_filters", -1) ?: -1; /* from Linux 5.9 */
}

bool seccomp_is_strict(pid_t tid)
{
	return procfs_status_number(tid, "Seccomp", SECCOMP_MODE_DISABLED) == SECCOMP_MODE_STRICT;
}

static bool accept_verdict(const struct needed_call *call, enum seccomp_verdict verdict,
			   GError **error)
{
	if (verdict == VERDICT_KILLS)
		return inject_refuse(error,
				     "its seccomp filter would kill it for the system call %s",
				     call->name);
	if (verdict == VERDICT_FAILS && call->need == CALL_MUST_SUCCEED)
		return inject_refuse(error, "its seccomp filter denies the system call %s",
				     call->name);
	return true;
}

bool seccomp_check_filters(const struct seccomp_filters *filters,
			   const struct injection_needs *needs, u64 pc, GError **error)
{
	for (size_t index = 0; index < needs->call_count; index++) {
		const struct needed_call *call = &needs->calls[index];
		uint64_t arguments[G_N_ELEMENTS(call->arguments)];

		memcpy(arguments, call->arguments, sizeof(arguments));
		if (!accept_verdict(call, seccomp_filters_run(filters, call->number, arguments, pc),
				    error))
			return false;
	}
	return true;
}

static bool is_ancestor_of(pid_t ancestor, pid_t pid)
{
	while (pid && pid != ancestor)
		pid = procfs_parent_of(pid);
	return pid;
}

static bool is_in_our_cgroup(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid),
			*theirs = procfs_read_file(path),
			*ours = procfs_read_file("/proc/self/cgroup");

	return ours && !g_strcmp0(ours, theirs);
}

/*
 * Filters are inherited and never removed, so two threads that have as many as their nearest common
 * ancestor have the same ones. A process that was started into a running container has no ancestor
 * there, but the container runtime gives it the filters of the container's init.
 */
static bool has_our_filters(pid_t tid)
{
	int count = seccomp_count_filters(gettid());
	pid_t pid = procfs_process_of(tid), ancestor = getpid();

	while (ancestor && !is_ancestor_of(ancestor, pid))
		ancestor = procfs_parent_of(ancestor);
	if (!ancestor && is_in_our_cgroup(pid) && is_in_our_cgroup(1))
		ancestor = 1;
	return count > 0 && ancestor && seccomp_count_filters(tid) == count &&
	       seccomp_count_filters(ancestor) == count;
}

/* Makes the call in a child. It has no effect: its pointers and sizes are 0, and fd 0 is closed. */
static enum seccomp_verdict try_call(const struct needed_call *call)
{
	const u64 *given = call->arguments;
	pid_t child = fork();
	int status;

	if (child == 0) {
		struct watchdog watchdog;

		if (watchdog_init(&watchdog, SIGKILL))
			watchdog_reset(&watchdog, TRIAL_TIMEOUT_NS);
		prctl(PR_SET_DUMPABLE, 0);
		signal(SIGSYS, SIG_DFL);
		close(STDIN_FILENO);

		long result = syscall(call->number, given[0], given[1], given[2], given[3],
				      given[4], given[5]);

		_exit(result < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS ||
				     errno == EAFNOSUPPORT)
			      ? VERDICT_FAILS
			      : VERDICT_ALLOWS);
	}
	return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
		       ? WEXITSTATUS(status)
		       : VERDICT_KILLS;
}

bool seccomp_check_by_trial(pid_t tid, const struct injection_needs *needs, GError **error)
{
	static GHashTable *allowed; /* GBytes of each call that has passed its trial */

	if (!has_our_filters(tid))
		return inject_refuse(error,
				     "it has a seccomp filter, which transect can check only with "
				     "CAP_SYS_ADMIN and no filter of its own");
	allowed = allowed ?: g_hash_table_new(g_bytes_hash, g_bytes_equal);
	for (size_t index = 0; index < needs->call_count; index++) {
		g_autoptr(GBytes) key = g_bytes_new(&needs->calls[index], sizeof(needs->calls[0]));

		if (g_hash_table_contains(allowed, key))
			continue;
		if (!accept_verdict(&needs->calls[index], try_call(&needs->calls[index]), error))
			return false;
		g_hash_table_add(allowed, g_steal_pointer(&key));
	}
	return true;
}

bool seccomp_dispatches_calls(pid_t tid)
{
	struct {
		u64 mode, selector, offset, length;
	} config = { 0 };

	ptrace(GET_DISPATCH_CONFIG, tid, sizeof(config), &config);
	return config.mode;
}
