#include "ptrace/sleep_time.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define RUN_TIMEOUT_NS (25 * NS_PER_MS)
#define RUN_POLL_US 1000

static double read_sched_field(pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/sched", tid),
			*text = procfs_read_file(path);
	/* Search from the end: the file starts with the thread's name, which may be anything. */
	const char *field = text ? g_strrstr(text, name) : NULL;

	field = field ? strchr(field, ':') : NULL;
	return field ? g_ascii_strtod(field + 1, NULL) : 0;
}

static double last_ran_ms(pid_t tid)
{
	return read_sched_field(tid, "\nse.exec_start ");
}

bool sleep_time_await_run(pid_t tid)
{
	uint64_t end_ns = clock_now_ns() + RUN_TIMEOUT_NS;
	double before_ms = last_ran_ms(tid);

	while (before_ms > 0 && last_ran_ms(tid) == before_ms) {
		if (clock_now_ns() > end_ns)
			return false;
		/* A random interval avoids polling in step with the scheduler tick. */
		g_usleep(g_random_int_range(1, RUN_POLL_US));
	}
	return true;
}

uint64_t sleep_time_switches(pid_t tid)
{
	return (uint64_t)read_sched_field(tid, "\nnr_voluntary_switches ");
}

static int last_cpu(pid_t tid)
{
	struct procfs_thread thread;

	return procfs_read_thread(tid, &thread) ? thread.last_cpu : -1;
}

/* Each CPU's run queue has its own task clock, which only a thread on that CPU can read. */
static double task_clock_ms(int cpu)
{
	cpu_set_t allowed, only;
	struct timespec unused;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return 0;
	/* This makes the kernel update our own se.exec_start. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);

	double now_ms = last_ran_ms(gettid());

	sched_setaffinity(0, sizeof(allowed), &allowed);
	return now_ms;
}

bool sleep_time_read(pid_t tid, struct sleep_time *time)
{
	time->switches = sleep_time_switches(tid);

	int cpu = last_cpu(tid);
	double now_ms = cpu < 0 ? 0 : task_clock_ms(cpu), then_ms = last_ran_ms(tid);

	time->ns = (uint64_t)(MAX(now_ms - then_ms, 0) * NS_PER_MS);
	return now_ms > 0 && then_ms > 0 && last_cpu(tid) == cpu;
}
