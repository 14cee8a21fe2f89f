/*
 * A mutex on a futex, for code that cannot link against a thread library. A waiter sleeps, so it
 * never keeps a holder of lower priority from running. Zero is unlocked. It is not recursive, and
 * not for signal handlers.
 */
#pragma once

#include "abi/types.h"

enum futex_state {
	FUTEX_IS_FREE,
	FUTEX_IS_HELD,
	FUTEX_IS_CONTENDED,
};

void lock_wait(u32 *lock);
void lock_wake(u32 *lock);

static inline bool lock_try(u32 *lock)
{
	return __atomic_compare_exchange_n(lock, &(u32){ FUTEX_IS_FREE }, FUTEX_IS_HELD, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void lock_take(u32 *lock)
{
	if (!lock_try(lock))
		lock_wait(lock);
}

static inline void lock_release(u32 *lock)
{
	if (__atomic_exchange_n(lock, FUTEX_IS_FREE, __ATOMIC_RELEASE) == FUTEX_IS_CONTENDED)
		lock_wake(lock);
}
