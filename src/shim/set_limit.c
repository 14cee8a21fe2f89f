/*
 * A launched program may lower its rlimits after the shim has mapped its memory. These interpose on
 * the C library's functions, so that the shim can shrink its budget or end the session.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/limits.h"
#include "shim/trace/session.h"

static int change_limit(pid_t pid, int resource, const void *limit, void *old_limit)
{
	int result = (int)syscall(SYS_prlimit64, pid, resource, limit, old_limit);

	if (result == 0 && limit && limits_bounds_memory(resource)) {
		int saved_errno = errno;

		session_review_limits();
		errno = saved_errno;
	}
	return result;
}

static int change_own_limit(int resource, const void *limit)
{
	return change_limit(0, resource, limit, NULL);
}

/* No <sys/resource.h>: C libraries rename some of these, and differ in their types. */
#define EXPORT_AS(name, function)                                                                  \
	SHIM_EXPORT typeof(function)(name) __attribute__((alias(#function)))

EXPORT_AS(prlimit, change_limit);
EXPORT_AS(prlimit64, change_limit);
EXPORT_AS(setrlimit, change_own_limit);
EXPORT_AS(setrlimit64, change_own_limit);
