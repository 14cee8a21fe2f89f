#include "session/signal_helper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/privilege.h"

/* How long a sender may take to signal each process of the group in turn. */
#define SENDER_NS (200 * NS_PER_MS)
/* How long the helper may take to be scheduled and reply. */
#define REPLY_TIMEOUT_MS 5000

/* The helper sends it back with `was_seen` filled in. */
struct query {
	uint64_t asked_ns; /* distinguishes the reply from a late one to an earlier query */
	int number;
	int was_seen;
};

/* The helper has the signal blocked, so it stays pending until it is consumed here. */
static bool take_signal(int number)
{
	const struct timespec timeout = { .tv_nsec = SENDER_NS };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &timeout)) == number;
}

static void serve_queries(int channel)
{
	struct query query;

	/* Rename, so that `killall transect` misses the helper. Close our pipes in it too. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	/* Where close_range() fails, before Linux 5.9 or under seccomp, this goes through /proc. */
	closefrom(STDOUT_FILENO);
	privilege_drop();
	while (read(STDIN_FILENO, &query, sizeof(query)) > 0) {
		query.was_seen = take_signal(query.number);
		send(STDIN_FILENO, &query, sizeof(query), MSG_NOSIGNAL);
	}
}

int signal_helper_start(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0) {
		serve_queries(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

bool signal_helper_saw_signal(int signal_helper, int number)
{
	struct query query = { .asked_ns = clock_now_ns(), .number = number }, reply;
	struct pollfd channel = { .fd = signal_helper, .events = POLLIN };

	if (send(signal_helper, &query, sizeof(query), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	while (poll(&channel, 1, REPLY_TIMEOUT_MS) > 0 &&
	       read(signal_helper, &reply, sizeof(reply)) > 0)
		if (reply.asked_ns == query.asked_ns)
			return reply.was_seen;
	return false;
}
