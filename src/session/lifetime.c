#include "session/lifetime.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

struct lifetime {
	int epoll_fd;
	GArray *pidfds;
	GArray *polled; /* the ids that have no pidfd */
	guint running; /* how many of the pidfds' processes have not exited */
};

struct lifetime *lifetime_new(const GArray *ids, bool are_threads)
{
	struct lifetime *lifetime = g_new0(struct lifetime, 1);

	lifetime->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	lifetime->pidfds = g_array_new(false, false, sizeof(int));
	lifetime->polled = g_array_new(false, false, sizeof(pid_t));
	for (guint index = 0; index < ids->len; index++) {
		pid_t id = g_array_index(ids, pid_t, index);
		int fd = are_threads ? -1 : (int)syscall(SYS_pidfd_open, id, 0);
		struct epoll_event interest = { .events = EPOLLIN | EPOLLONESHOT };

		if (fd >= 0)
			g_array_append_val(lifetime->pidfds, fd);
		if (fd >= 0 && epoll_ctl(lifetime->epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0)
			lifetime->running++;
		else
			g_array_append_val(lifetime->polled, id);
	}
	return lifetime;
}

void lifetime_free(struct lifetime *lifetime)
{
	for (guint index = 0; index < lifetime->pidfds->len; index++)
		close(g_array_index(lifetime->pidfds, int, index));
	close(lifetime->epoll_fd);
	g_array_unref(lifetime->pidfds);
	g_array_unref(lifetime->polled);
	g_free(lifetime);
}

int lifetime_fd(const struct lifetime *lifetime)
{
	return lifetime->epoll_fd;
}

bool lifetime_has_ended(struct lifetime *lifetime)
{
	GArray *polled = lifetime->polled;
	struct epoll_event event;

	while (epoll_wait(lifetime->epoll_fd, &event, 1, 0) == 1)
		lifetime->running--;
	while (polled->len && !procfs_thread_is_alive(g_array_index(polled, pid_t, 0)))
		g_array_remove_index_fast(polled, 0);
	return !lifetime->running && !polled->len;
}
