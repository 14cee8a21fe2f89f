#include "backend/driver.h"

#include <glib.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"

void driver_wait(const int *own, size_t own_count, const int *fds, size_t fd_count,
		 uint64_t until_ns)
{
	g_autofree struct pollfd *polled = g_new0(struct pollfd, own_count + fd_count);
	uint64_t now_ns = clock_now_ns(), wait_ns = until_ns - MIN(until_ns, now_ns);

	for (size_t index = 0; index < own_count + fd_count; index++)
		polled[index] =
			(struct pollfd){ index < own_count ? own[index] : fds[index - own_count],
					 POLLIN };
	ppoll(polled, own_count + fd_count,
	      &(struct timespec){ (time_t)(wait_ns / NS_PER_SECOND),
				  (long)(wait_ns % NS_PER_SECOND) },
	      NULL);
}

void driver_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
