#include "backend/ptrace/sample_timer.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define PERIOD_MIN_NS 10000
/* /proc updates a running thread's CPU time only at scheduler ticks. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
/* A thread that works in bursts may be polled several times before it is found running. */
#define CARRIED_SAMPLES 8
#define CARRIED_NS (50 * NS_PER_MS)
/* A thread is polled once it has blocked the signal this long, and for this share of its time. */
#define BLOCKED_MAX_NS (40 * NS_PER_MS)
#define BLOCKED_ONE_IN 10

static int open_timer(pid_t tid, uint64_t period_ns)
{
	struct perf_event_attr attributes = { PERF_TYPE_SOFTWARE,	sizeof(attributes),
					      PERF_COUNT_SW_TASK_CLOCK, .sample_period = period_ns,
					      .disabled = true,		.exclude_kernel = true,
					      .exclude_hv = true,	.wakeup_events = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || !tid ||
	    (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) == 0 &&
	     fcntl(fd, F_SETSIG, SAMPLE_TIMER_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
	     ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0))
		return fd;
	close(fd);
	return -1;
}

bool sample_timer_has_perf_events(void)
{
	int fd = open_timer(0, NS_PER_SECOND);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static uint64_t read_cpu_ns(struct sample_timer *timer, pid_t tid)
{
	uint64_t cpu_ns = 0;

	if (timer->timer_fd < 0)
		cpu_ns = procfs_cpu_ns(tid);
	else if (read(timer->timer_fd, &cpu_ns, sizeof(cpu_ns)) < 0)
		cpu_ns = 0;
	return timer->cpu_ns = MAX(timer->cpu_ns, cpu_ns);
}

static int64_t samples_due(const struct sample_timer *timer)
{
	return (int64_t)((timer->cpu_ns + timer->base_ns) / timer->period_ns - timer->counted);
}

/* The first period is random, or a thread that lives for less than one would never be seen. */
static void begin(struct sample_timer *timer, pid_t tid, uint64_t period_ns, bool with_timer)
{
	uint64_t first_ns = MAX((uint64_t)(g_random_double() * (double)period_ns), PERIOD_MIN_NS);

	*timer = (struct sample_timer){ with_timer ? open_timer(tid, first_ns) : -1, period_ns,
					.is_first = true };
	timer->base_ns = period_ns - first_ns - (timer->timer_fd < 0 ? read_cpu_ns(timer, tid) : 0);
}

void sample_timer_begin(struct sample_timer *timer, pid_t tid, uint64_t period_ns, bool is_new)
{
	begin(timer, tid, period_ns,
	      is_new || !procfs_has_signal(tid, "SigBlk", SAMPLE_TIMER_SIGNAL));
}

void sample_timer_end(struct sample_timer *timer)
{
	if (timer->timer_fd >= 0)
		close(timer->timer_fd);
	*timer = (struct sample_timer)SAMPLE_TIMER_INIT;
}

bool sample_timer_claim(const siginfo_t *signal)
{
	return signal->si_code >= POLL_IN && signal->si_code <= POLL_HUP;
}

uint64_t sample_timer_take_signal(struct sample_timer *timer)
{
	if (timer->timer_fd < 0)
		return 0;
	if (timer->is_first)
		ioctl(timer->timer_fd, PERF_EVENT_IOC_PERIOD, &timer->period_ns);
	timer->is_first = false;
	timer->counted++;
	return 1;
}

struct missed_samples sample_timer_take_late_signal(struct sample_timer *timer, pid_t tid)
{
	struct missed_samples missed = { sample_timer_take_signal(timer) };

	if (missed.samples)
		missed.samples += sample_timer_take_interruption(timer, tid);
	timer->blocked += missed.samples;
	return missed;
}

bool sample_timer_is_due(struct sample_timer *timer, pid_t tid, bool even_if_idle)
{
	struct procfs_thread thread;

	if (!timer->period_ns || timer->timer_fd >= 0 || (timer->is_idle && !even_if_idle))
		return false;
	read_cpu_ns(timer, tid);
	/* The state comes last, so that the thread has little time to fall asleep. */
	return samples_due(timer) + (int64_t)(CLOCK_LAG_NS / timer->period_ns) > 0 &&
	       procfs_read_thread(tid, &thread) && thread.state == 'R';
}

/* A stopped thread's CPU time is exact. One that only waited for a CPU gets no weight. */
uint64_t sample_timer_take_interruption(struct sample_timer *timer, pid_t tid)
{
	read_cpu_ns(timer, tid);

	uint64_t weight = MAX(samples_due(timer), 0);

	timer->counted += weight;
	return weight;
}

struct missed_samples sample_timer_take_missed(struct sample_timer *timer, pid_t tid, bool is_last)
{
	uint64_t before_ns = timer->cpu_ns;
	bool has_timer = timer->timer_fd >= 0;

	if (!timer->period_ns)
		return (struct missed_samples){ 0 };
	timer->is_idle = read_cpu_ns(timer, tid) == before_ns && samples_due(timer) <= 0;

	/* Leave some samples for a signal or a poll that is yet to come. */
	int64_t carried = is_last     ? 0
			  : has_timer ? 1
				      : CARRIED_SAMPLES + (int64_t)(CARRIED_NS / timer->period_ns);
	struct missed_samples missed = { MAX(samples_due(timer) - carried, 0), has_timer };

	timer->counted += missed.samples;
	if (missed.samples && has_timer && procfs_has_signal(tid, "SigPnd", SAMPLE_TIMER_SIGNAL) &&
	    procfs_has_signal(tid, "SigBlk", SAMPLE_TIMER_SIGNAL)) {
		missed.is_in_kernel = false;
		timer->blocked += missed.samples;
	}
	if (timer->blocked * timer->period_ns >= BLOCKED_MAX_NS &&
	    timer->blocked > timer->counted / BLOCKED_ONE_IN) {
		uint64_t period_ns = timer->period_ns;

		sample_timer_end(timer);
		begin(timer, tid, period_ns, false);
	}
	return missed;
}
