/* The clock for traced events. RDTSC takes half as long as clock_gettime(). */
#pragma once

#include <time.h>

#include "abi/shim.h"

static inline u64 counters_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static inline u64 counters_clock_read(const struct shim_clock *clock)
{
	struct timespec now;

	if (__builtin_expect(clock->scale != 0, true))
		return (u64)((unsigned __int128)(counters_ticks() - clock->origin) * clock->scale >>
			     32);
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec - clock->origin;
}
