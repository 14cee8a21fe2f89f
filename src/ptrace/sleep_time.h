/* How long a sleeping thread has slept, by the scheduler's record of when it last ran. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sleep_time {
	uint64_t ns; /* never more than the truth; less by any time stolen from its CPU */
	uint64_t switches; /* as sleep_time_switches(), when that was measured */
};

/*
 * Returns false if it cannot be told, as without CONFIG_SCHED_DEBUG. The calling thread is moved to
 * the sleeper's CPU for a moment.
 */
bool sleep_time_read(pid_t tid, struct sleep_time *time);

/* Returns false if a runnable thread has not been seen on a CPU within a few ticks. */
bool sleep_time_await_run(pid_t tid);

/* How often it has blocked or stopped, not counting preemption; 0 if it cannot be told. */
uint64_t sleep_time_switches(pid_t tid);
