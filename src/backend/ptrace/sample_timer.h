/*
 * Decides when to sample a thread. Where perf events are allowed, a task-clock event sends it a
 * signal, which stops it at once and never inside a system call. Otherwise /proc is polled.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* It is ignored by default, so one that is still pending when transect dies does no harm. */
#define SAMPLE_TIMER_SIGNAL SIGURG
#define SAMPLE_TIMER_INIT                                                                          \
	{                                                                                          \
		.timer_fd = -1                                                                     \
	}

struct sample_timer {
	int timer_fd; /* -1 if it is polled */
	uint64_t period_ns; /* 0 until it has begun */
	uint64_t base_ns; /* CPU time + this, in periods, is how many samples are due */
	uint64_t counted, cpu_ns;
	uint64_t blocked; /* the part of `counted` during which it blocked the signal */
	bool is_first, is_idle;
};

bool sample_timer_has_perf_events(void);

/* `is_new` for a thread that has yet to run. */
void sample_timer_begin(struct sample_timer *timer, pid_t tid, uint64_t period_ns, bool is_new);
void sample_timer_end(struct sample_timer *timer);

/* The first says whether a signal is from a timer. The second returns that sample's weight. */
bool sample_timer_claim(const siginfo_t *signal);
uint64_t sample_timer_take_signal(struct sample_timer *timer);

/* Whether to interrupt a polled thread at this tick; and, once it has stopped, the weight. */
bool sample_timer_is_due(struct sample_timer *timer, pid_t tid, bool even_if_idle);
uint64_t sample_timer_take_interruption(struct sample_timer *timer, pid_t tid);

struct missed_samples {
	uint64_t samples;
	bool is_in_kernel;
};

/* Takes the samples that are due and can no longer get a stack. */
struct missed_samples sample_timer_take_missed(struct sample_timer *timer, pid_t tid, bool is_last);

/* The same, for a signal that the thread had blocked. */
struct missed_samples sample_timer_take_late_signal(struct sample_timer *timer, pid_t tid);
