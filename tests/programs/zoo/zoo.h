/*
 * What every program of the zoo does. It says "ready", and then works in rounds that check their
 * own results. Between rounds it answers each line on stdin with the least CPU time, in
 * nanoseconds, that a fixed piece of work has taken in a few tries. It exits with 0 at the end of
 * its input.
 */
#pragma once

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ZOO_TRIES 20
#define ZOO_BLOCK_BYTES 24
#define ZOO_MS 1000000L

#define ZOO_CHECK(condition)                                                                       \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", __FILE__, __LINE__,      \
				#condition, errno);                                                \
			_exit(3);                                                                  \
		}                                                                                  \
	} while (0)

static inline long zoo_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * ZOO_MS + now.tv_nsec;
}

static inline long zoo_measure(void)
{
	/* With musl, a size's last free() is slow or not by what else the heap has held. */
	static void *volatile kept;
	long least_ns = 1000 * ZOO_MS;

	if (!kept)
		kept = malloc(ZOO_BLOCK_BYTES);
	for (int attempt = 0; attempt < ZOO_TRIES; attempt++) {
		long start_ns = zoo_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int count = 0; count < 10000; count++) {
			void *volatile block = malloc(ZOO_BLOCK_BYTES);

			free(block);
		}

		long spent_ns = zoo_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

		least_ns = spent_ns < least_ns ? spent_ns : least_ns;
	}
	return least_ns;
}

static inline int zoo_run(void (*round)(void))
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
		char byte;

		round();
		if (poll(&input, 1, 0) <= 0)
			continue;
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		printf("%ld\n", zoo_measure());
		fflush(stdout);
	}
}
