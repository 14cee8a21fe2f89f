#include "process/pending_signals.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "process/clock.h"
#include "process/procfs.h"

#define PATIENCE_NS (500 * NS_PER_MS)
#define RETRY_US 100

/* Far cheaper than reading /proc. */
static bool process_has_pending_signal(pid_t tid)
{
	struct __ptrace_peeksiginfo_args first = { .flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1 };
	siginfo_t signal;

	return ptrace(PTRACE_PEEKSIGINFO, tid, &first, &signal) > 0;
}

static bool both_would_take_a_signal(pid_t pid, pid_t tid)
{
	struct procfs_thread main_thread;

	return procfs_signal_set(pid, "ShdPnd") & ~procfs_signal_set(pid, "SigBlk") &
		       ~procfs_signal_set(tid, "SigBlk") &&
	       procfs_read_thread(pid, &main_thread) && main_thread.state == 'R';
}

void pending_signals_await_main_thread(pid_t tid)
{
	if (!process_has_pending_signal(tid))
		return;

	pid_t pid = procfs_process_of(tid);
	uint64_t end_ns = clock_now_ns() + PATIENCE_NS;

	while (pid != tid && both_would_take_a_signal(pid, tid) && clock_now_ns() < end_ns)
		g_usleep(RETRY_US);
}
