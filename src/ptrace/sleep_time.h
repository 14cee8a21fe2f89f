/* Measures how long a blocked thread has slept, from se.exec_start in /proc/TID/sched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sleep_time {
	uint64_t ns; /* a lower bound: it leaves out steal time on the thread's CPU */
	uint64_t switches; /* sleep_time_switches() at the time of the measurement */
};

/*
 * Returns false if the time is unavailable, as without CONFIG_SCHED_DEBUG. It briefly migrates the
 * calling thread to the sleeping thread's CPU.
 */
bool sleep_time_read(pid_t tid, struct sleep_time *time);

/* Waits for a runnable thread to get a CPU. Returns false if it has not within a few ticks. */
bool sleep_time_await_run(pid_t tid);

/* The thread's voluntary context switches, which include ptrace stops; 0 if unavailable. */
uint64_t sleep_time_switches(pid_t tid);
