/*
 * A timer that signals this process unless it is reset in time. The kernel sends the signal even
 * to a stopped process, so a tracer can use SIGCONT or SIGKILL to bound how long its being stopped
 * holds up its tracees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct watchdog {
	timer_t timer;
};

/* Returns false, with errno, on failure. It is not yet running. */
bool watchdog_init(struct watchdog *watchdog, int signal_number);
void watchdog_clear(struct watchdog *watchdog);

/* Sends the signal every `timeout_ns` from now on; with 0, never. */
void watchdog_reset(const struct watchdog *watchdog, uint64_t timeout_ns);
