#include "host/pace.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/clock.h"
#include "process/procfs.h"

#define PERIOD_MIN_NS 10000
/* /proc learns of a running thread's time only at the scheduler's ticks. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
/* A thread that works in bursts may be polled several times before it is found running. */
#define CARRIED_SAMPLES 8
#define CARRIED_NS (50 * NS_PER_MS)
/* A thread that blocks the signal for so long, and for such a share of its time, is polled. */
#define UNHEARD_MAX_NS (40 * NS_PER_MS)
#define UNHEARD_ONE_IN 10

static int open_timer(pid_t tid, uint64_t period_ns)
{
	struct perf_event_attr attributes = { PERF_TYPE_SOFTWARE,	sizeof(attributes),
					      PERF_COUNT_SW_TASK_CLOCK, .sample_period = period_ns,
					      .disabled = true,		.exclude_kernel = true,
					      .exclude_hv = true,	.wakeup_events = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || !tid ||
	    (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) == 0 &&
	     fcntl(fd, F_SETSIG, PACE_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
	     ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0))
		return fd;
	close(fd);
	return -1;
}

bool pace_has_timers(void)
{
	int fd = open_timer(0, NS_PER_SECOND);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static uint64_t read_cpu_ns(struct pace *pace, pid_t tid)
{
	uint64_t cpu_ns = 0;

	if (pace->timer_fd < 0)
		cpu_ns = procfs_cpu_ns(tid);
	else if (read(pace->timer_fd, &cpu_ns, sizeof(cpu_ns)) < 0)
		cpu_ns = 0;
	return pace->cpu_ns = MAX(pace->cpu_ns, cpu_ns);
}

static int64_t owed(const struct pace *pace)
{
	return (int64_t)((pace->cpu_ns + pace->base_ns) / pace->period_ns - pace->given);
}

/* The first period is random, or a thread that lives for less than one would never be seen. */
static void begin(struct pace *pace, pid_t tid, uint64_t period_ns, bool with_timer)
{
	uint64_t first_ns = MAX((uint64_t)(g_random_double() * (double)period_ns), PERIOD_MIN_NS);

	*pace = (struct pace){ with_timer ? open_timer(tid, first_ns) : -1, period_ns,
			       .is_first = true };
	pace->base_ns = period_ns - first_ns - (pace->timer_fd < 0 ? read_cpu_ns(pace, tid) : 0);
}

void pace_begin(struct pace *pace, pid_t tid, uint64_t period_ns, bool is_new)
{
	begin(pace, tid, period_ns, is_new || !procfs_has_signal(tid, "SigBlk", PACE_SIGNAL));
}

void pace_end(struct pace *pace)
{
	if (pace->timer_fd >= 0)
		close(pace->timer_fd);
	*pace = (struct pace)PACE_INIT;
}

bool pace_claim(const siginfo_t *signal)
{
	return signal->si_code >= POLL_IN && signal->si_code <= POLL_HUP;
}

uint64_t pace_take_signal(struct pace *pace)
{
	if (pace->timer_fd < 0)
		return 0;
	if (pace->is_first)
		ioctl(pace->timer_fd, PERF_EVENT_IOC_PERIOD, &pace->period_ns);
	pace->is_first = false;
	pace->given++;
	return 1;
}

struct pace_debt pace_take_late_signal(struct pace *pace, pid_t tid)
{
	struct pace_debt debt = { pace_take_signal(pace) };

	if (debt.samples)
		debt.samples += pace_take_interruption(pace, tid);
	pace->unheard += debt.samples;
	return debt;
}

bool pace_is_due(struct pace *pace, pid_t tid, bool even_if_idle)
{
	struct procfs_thread thread;

	if (!pace->period_ns || pace->timer_fd >= 0 || (pace->is_idle && !even_if_idle))
		return false;
	read_cpu_ns(pace, tid);
	/* The state comes last, so that the thread has little time to fall asleep. */
	return owed(pace) + (int64_t)(CLOCK_LAG_NS / pace->period_ns) > 0 &&
	       procfs_read_thread(tid, &thread) && thread.state == 'R';
}

/* Now that it has left the CPU, its time is exact. One that was only waiting for a CPU gets
 * nothing. */
uint64_t pace_take_interruption(struct pace *pace, pid_t tid)
{
	read_cpu_ns(pace, tid);

	uint64_t weight = MAX(owed(pace), 0);

	pace->given += weight;
	return weight;
}

struct pace_debt pace_settle(struct pace *pace, pid_t tid, bool is_last)
{
	uint64_t before_ns = pace->cpu_ns;
	bool has_timer = pace->timer_fd >= 0;

	if (!pace->period_ns)
		return (struct pace_debt){ 0 };
	pace->is_idle = read_cpu_ns(pace, tid) == before_ns && owed(pace) <= 0;

	/* A signal may be on its way. */
	int64_t carried = is_last     ? 0
			  : has_timer ? 1
				      : CARRIED_SAMPLES + (int64_t)(CARRIED_NS / pace->period_ns);
	struct pace_debt debt = { MAX(owed(pace) - carried, 0), has_timer };

	pace->given += debt.samples;
	if (debt.samples && has_timer && procfs_has_signal(tid, "SigPnd", PACE_SIGNAL) &&
	    procfs_has_signal(tid, "SigBlk", PACE_SIGNAL)) {
		debt.is_in_kernel = false;
		pace->unheard += debt.samples;
	}
	if (pace->unheard * pace->period_ns >= UNHEARD_MAX_NS &&
	    pace->unheard > pace->given / UNHEARD_ONE_IN) {
		uint64_t period_ns = pace->period_ns;

		pace_end(pace);
		begin(pace, tid, period_ns, false);
	}
	return debt;
}
