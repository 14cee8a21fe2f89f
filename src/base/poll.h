/* Waiting for input, and for a deadline. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define POLL_SET_MAX 8

struct poll_set {
	uint64_t until_ns; /* of CLOCK_MONOTONIC */
	size_t count;
	int fds[POLL_SET_MAX];
};

/* A negative descriptor is ignored. */
void poll_set_add(struct poll_set *set, int fd);
/* Makes the wait end by that time at the latest. */
void poll_set_limit(struct poll_set *set, uint64_t until_ns);
/* Returns once a descriptor is readable, the deadline has passed or a signal has been handled. */
void poll_set_wait(const struct poll_set *set);
