#include "ptrace/pending_signals.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/procfs.h"

#define WAIT_MAX_NS (500 * NS_PER_MS)
#define RETRY_US 100
#define PEEKED_MAX 32
/* A thread that runs this long without dequeuing a signal was not the one woken for it. */
#define DELIVERY_NS 200000

/* The process-wide pending signals that the thread does not block. Far cheaper than /proc. */
static uint64_t signals_for(pid_t tid)
{
	struct __ptrace_peeksiginfo_args range = { .flags = PTRACE_PEEKSIGINFO_SHARED,
						   .nr = PEEKED_MAX };
	siginfo_t signals[PEEKED_MAX];
	uint64_t pending = 0, blocked;

	for (long left = ptrace(PTRACE_PEEKSIGINFO, tid, &range, signals); left > 0; left--)
		pending |= 1ULL << (signals[left - 1].si_signo - 1);
	return pending && ptrace(PTRACE_GETSIGMASK, tid, sizeof(blocked), &blocked) == 0
		       ? pending & ~blocked
		       : 0;
}

static bool is_runnable(pid_t tid)
{
	struct procfs_thread thread;

	return procfs_read_thread(tid, &thread) && thread.state == 'R';
}

void pending_signals_await_main_thread(pid_t tid)
{
	pid_t pid = signals_for(tid) ? procfs_process_of(tid) : 0;

	if (!pid || pid == tid)
		return;

	uint64_t handled = procfs_signal_set(pid, "SigCgt") & ~procfs_signal_set(pid, "SigBlk");
	uint64_t end_ns = clock_now_ns() + WAIT_MAX_NS;
	uint64_t end_cpu_ns = procfs_cpu_ns(pid) + DELIVERY_NS;

	while (signals_for(tid) & handled && is_runnable(pid) && procfs_cpu_ns(pid) < end_cpu_ns &&
	       clock_now_ns() < end_ns)
		g_usleep(RETRY_US);
}
