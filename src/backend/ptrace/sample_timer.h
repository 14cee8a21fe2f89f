/*
 * When a thread is to be sampled. Where perf events are allowed, a timer on its CPU time sends it a
 * signal, which stops it at once and never inside a system call. Otherwise it is polled.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* It is ignored by default, so one that is left over when we die does no harm. */
#define SAMPLE_TIMER_SIGNAL SIGURG
#define SAMPLE_TIMER_INIT                                                                          \
	{                                                                                          \
		.timer_fd = -1                                                                     \
	}

struct sample_timer {
	int timer_fd; /* -1 if it is polled */
	uint64_t period_ns; /* 0 until it has begun */
	uint64_t base_ns; /* CPU time + this, in periods, is how many samples are due */
	uint64_t given, cpu_ns;
	uint64_t unheard; /* of those given: for time in which it blocked the signal */
	bool is_first, is_idle;
};

bool sample_timer_has_timers(void);

/* `is_new` for a thread that has yet to run. */
void sample_timer_begin(struct sample_timer *timer, pid_t tid, uint64_t period_ns, bool is_new);
void sample_timer_end(struct sample_timer *timer);

/* Whether the signal is a timer's. Then its sample's weight. */
bool sample_timer_claim(const siginfo_t *signal);
uint64_t sample_timer_take_signal(struct sample_timer *timer);

/* At each tick: whether a thread without a timer is to be interrupted now. Then its sample's
 * weight. */
bool sample_timer_is_due(struct sample_timer *timer, pid_t tid, bool even_if_idle);
uint64_t sample_timer_take_interruption(struct sample_timer *timer, pid_t tid);

struct missed_samples {
	uint64_t samples;
	bool is_in_kernel;
};

/* The CPU time that no sample will now stand for. */
struct missed_samples sample_timer_take_missed(struct sample_timer *timer, pid_t tid, bool is_last);

/* The same, for a signal that the thread had blocked. */
struct missed_samples sample_timer_take_late_signal(struct sample_timer *timer, pid_t tid);
