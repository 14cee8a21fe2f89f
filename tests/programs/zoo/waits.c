/*
 * Waits that time out, in a program without signal handlers, which therefore never sees EINTR.
 * Arguments: the wait's name, or "all" for each in turn; its milliseconds; and how many more it
 * may take.
 */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "zoo.h"

static const char *chosen;
static int timeout_ms, sockets[2], epoll_fd;
static long slack_ms;
static struct timespec timeout;

static bool wait_in_recv(void)
{
	return recv(sockets[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN;
}

static bool wait_in_sigtimedwait(void)
{
	sigset_t none;

	sigemptyset(&none);
	return sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN;
}

static bool wait_in_epoll(void)
{
	return epoll_wait(epoll_fd, &(struct epoll_event){ 0 }, 1, timeout_ms) == 0;
}

static bool wait_in_poll(void)
{
	return poll(NULL, 0, timeout_ms) == 0;
}

static bool wait_in_nanosleep(void)
{
	return nanosleep(&timeout, NULL) == 0;
}

static const struct {
	const char *name;
	bool (*timed_out)(void);
} waits[] = { { "recv", wait_in_recv },
	      { "sigtimedwait", wait_in_sigtimedwait },
	      { "epoll", wait_in_epoll },
	      { "poll", wait_in_poll },
	      { "nanosleep", wait_in_nanosleep } };

static void wait_in_each(void)
{
	/* A socket's timeout is counted in the kernel's ticks, and may end a tick early. */
	const long tick_ms = 10;

	for (size_t index = 0; index < sizeof(waits) / sizeof(*waits); index++) {
		long start_ns = zoo_clock_ns(CLOCK_MONOTONIC);

		if (strcmp(chosen, "all") != 0 && strcmp(chosen, waits[index].name) != 0)
			continue;
		ZOO_CHECK(waits[index].timed_out());

		long waited_ms = (zoo_clock_ns(CLOCK_MONOTONIC) - start_ns) / ZOO_MS;

		ZOO_CHECK(waited_ms >= timeout_ms - (index ? 0 : tick_ms));
		ZOO_CHECK(waited_ms <= timeout_ms + slack_ms);
	}
}

int main(int count, char **arguments)
{
	ZOO_CHECK(count == 4);
	chosen = arguments[1];
	timeout_ms = (int)strtol(arguments[2], NULL, 10);
	slack_ms = strtol(arguments[3], NULL, 10);
	timeout = (struct timespec){ timeout_ms / 1000, timeout_ms % 1000 * ZOO_MS };
	epoll_fd = epoll_create1(0);
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO,
		   &(struct timeval){ timeout.tv_sec, timeout.tv_nsec / 1000 },
		   sizeof(struct timeval));
	return zoo_run(wait_in_each);
}
