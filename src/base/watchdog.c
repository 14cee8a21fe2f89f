#include "base/watchdog.h"

#include <signal.h>

#include "base/clock.h"

bool watchdog_init(struct watchdog *watchdog, int signal_number)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number };

	return timer_create(CLOCK_MONOTONIC, &event, &watchdog->timer) == 0;
}

void watchdog_clear(struct watchdog *watchdog)
{
	timer_delete(watchdog->timer);
}

void watchdog_reset(const struct watchdog *watchdog, uint64_t timeout_ns)
{
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };

	timer_settime(watchdog->timer, 0, &(struct itimerspec){ timeout, timeout }, NULL);
}
