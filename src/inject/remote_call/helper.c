#include "inject/remote_call/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/priority.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "base/watchdog.h"

#define CONTINUE_TIMEOUT_NS (3 * NS_PER_MS)
/* When SIGKILL ends a helper that SIGCONT did not wake, as in a frozen cgroup. */
#define HOLDING_TIMEOUT_NS (2 * NS_PER_SECOND)
#define IDLE_TIMEOUT_NS (30 * NS_PER_SECOND)
#define TIMER_SLACK_NS 1000
#define YAMA_DESCENDANTS_ONLY 1

struct outcome {
	bool has_ended, succeeded;
	int error_code;
	char message[2048];
	max_align_t shared[];
};

struct run {
	helper_job *job;
	void *context;
	struct outcome *outcome;
	bool may_be_killed;
};

static struct watchdog continue_watchdog, kill_watchdog;
static pid_t transect_pid;

void helper_reset_watchdogs(void)
{
	watchdog_reset(&continue_watchdog, CONTINUE_TIMEOUT_NS);
	watchdog_reset(&kill_watchdog, HOLDING_TIMEOUT_NS);
}

void helper_stop_watchdogs(void)
{
	watchdog_reset(&continue_watchdog, 0);
	watchdog_reset(&kill_watchdog, IDLE_TIMEOUT_NS);
}

bool helper_is_orphaned(void)
{
	return getpid() != transect_pid && getppid() != transect_pid;
}

static void *run_job(void *pointer)
{
	const struct run *run = pointer;
	struct outcome *outcome = run->outcome;
	g_autoptr(GError) error = NULL;

	/* Drop file capabilities, so that the kernel checks ptrace by the caller's own rights. */
	privilege_drop();
	priority_restore();
	prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);

	bool has_first = watchdog_init(&continue_watchdog, SIGCONT);

	if (has_first && watchdog_init(&kill_watchdog, run->may_be_killed ? SIGKILL : SIGCONT)) {
		helper_stop_watchdogs();
		outcome->succeeded = run->job(run->context, outcome->shared, &error);
		watchdog_clear(&kill_watchdog);
	} else {
		g_set_error(&error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "transect cannot make a timer: %s\nRaise its ulimit -i.",
			    g_strerror(errno));
	}
	if (has_first)
		watchdog_clear(&continue_watchdog);
	if (error) {
		outcome->error_code = error->code;
		g_strlcpy(outcome->message, error->message, sizeof(outcome->message));
	}
	outcome->has_ended = true;
	return NULL;
}

/* Yama's ptrace_scope 1 lets us trace our descendants, but does not let our helper child do so. */
static bool only_we_may_trace(pid_t target)
{
	if (!geteuid() ||
	    procfs_read_number("/proc/sys/kernel/yama/ptrace_scope", 0) != YAMA_DESCENDANTS_ONLY)
		return false;
	while (target && target != getpid())
		target = procfs_parent_of(target);
	return target;
}

/* Returns false, with errno set, if fork() fails. */
static bool run_in_process(struct run *run)
{
	pid_t helper = fork();

	if (helper == 0) {
		setsid();
		/* Rename it, so that `killall transect` does not kill the helper too. */
		prctl(PR_SET_NAME, "inject-helper");
		run_job(run);
		_exit(0);
	}
	while (helper > 0 && waitpid(helper, NULL, 0) < 0 && errno == EINTR)
		;
	return helper > 0;
}

bool helper_run(pid_t target, helper_job *job, void *context, void *shared, size_t shared_size,
		GError **error)
{
	size_t size = sizeof(struct outcome) + shared_size;
	struct outcome *outcome =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool in_thread = only_we_may_trace(target);
	struct run run = { job, context, outcome, !in_thread };

	if (outcome == MAP_FAILED) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM, "transect is out of memory");
		return false;
	}
	transect_pid = getpid();
	memcpy(outcome->shared, shared, shared_size);

	bool has_started = true;

	if (in_thread)
		g_thread_join(g_thread_new("inject", run_job, &run));
	else
		has_started = run_in_process(&run);
	if (!has_started)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "transect cannot start a process: %s\nRaise its ulimit -u.",
			    g_strerror(errno));
	else if (!outcome->has_ended)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "transect's helper process was killed, or stopped for too long\n"
			    "The target keeps running, but a system call of the thread that was "
			    "being stopped may have returned early, as after a signal. Try again.");
	else if (!outcome->succeeded)
		g_set_error_literal(error, G_FILE_ERROR, outcome->error_code, outcome->message);
	memcpy(shared, outcome->shared, shared_size);

	bool succeeded = outcome->has_ended && outcome->succeeded;

	munmap(outcome, size);
	return succeeded;
}
