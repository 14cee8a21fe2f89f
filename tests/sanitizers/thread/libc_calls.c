/* Stands in for the functions of libc that TSan misunderstands. The linker sends their calls here.
 */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

enum {
	NS_PER_SECOND = 1000000000
};

int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);
int __wrap_clone(int (*function)(void *), void *stack, int flags, void *argument);
extern __typeof__(pthread_mutex_clocklock) __wrap_pthread_mutex_clocklock;

/*
 * TSan takes every clone() for a fork(), and resets its state in the child. A child that shares our
 * memory would reset ours. With CLONE_VFORK the caller waits, so the child is in effect the same
 * thread, and TSan need not hear of it.
 */
int __wrap_clone(int (*function)(void *), void *stack, int flags, void *argument)
{
	assert(flags & CLONE_VM && flags & CLONE_VFORK);
	return __clone(function, stack, flags, argument);
}

static long long ns_of(const struct timespec *time)
{
	return (long long)time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}

/* GCC 12's TSan does not see this take the mutex. It does see pthread_mutex_timedlock(). */
int __wrap_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				   const struct timespec *end)
{
	struct timespec now, real_now;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &real_now);

	long long end_ns = ns_of(end) - ns_of(&now) + ns_of(&real_now);
	struct timespec real_end = { end_ns / NS_PER_SECOND, end_ns % NS_PER_SECOND };

	return pthread_mutex_timedlock(mutex, &real_end);
}
