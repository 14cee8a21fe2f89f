#include "base/poll.h"

#include <glib.h>
#include <poll.h>

#include "base/clock.h"

void poll_set_add(struct poll_set *set, int fd)
{
	g_assert(set->count < POLL_SET_MAX);
	set->fds[set->count++] = fd;
}

void poll_set_limit(struct poll_set *set, uint64_t until_ns)
{
	set->until_ns = MIN(set->until_ns, until_ns);
}

void poll_set_wait(const struct poll_set *set)
{
	uint64_t now_ns = clock_now_ns(), wait_ns = set->until_ns - MIN(set->until_ns, now_ns);
	struct timespec timeout = { (time_t)(wait_ns / NS_PER_SECOND),
				    (long)(wait_ns % NS_PER_SECOND) };
	struct pollfd polled[POLL_SET_MAX];

	for (size_t index = 0; index < set->count; index++)
		polled[index] = (struct pollfd){ .fd = set->fds[index], .events = POLLIN };
	ppoll(polled, set->count, &timeout, NULL);
}
