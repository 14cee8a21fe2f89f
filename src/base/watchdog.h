/*
 * A POSIX timer that signals this process unless it is reset in time. The kernel sends the signal
 * even to a stopped process, so a tracer that gets stopped can use SIGCONT or SIGKILL to limit how
 * long its tracees wait.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct watchdog {
	timer_t timer;
};

/* Creates the timer, disarmed. Returns false, with errno set, on failure. */
bool watchdog_init(struct watchdog *watchdog, int signal_number);
void watchdog_clear(struct watchdog *watchdog);

/* Sends the signal every `timeout_ns` from now on. 0 disarms the timer. */
void watchdog_reset(const struct watchdog *watchdog, uint64_t timeout_ns);
