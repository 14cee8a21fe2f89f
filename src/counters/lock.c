#include "counters/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void lock_wait(u32 *lock)
{
	int saved_errno = errno;

	while (__atomic_exchange_n(lock, FUTEX_IS_CONTENDED, __ATOMIC_ACQUIRE) != FUTEX_IS_FREE)
		syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, FUTEX_IS_CONTENDED, NULL);
	errno = saved_errno;
}

void lock_wake(u32 *lock)
{
	syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
}
