#include "process/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/privilege.h"

#define WAIT_MS 200

static void report_signals(int channel, const sigset_t *signals)
{
	struct signalfd_siginfo signal;

	/* Under our name, killall would find it too. And it must hold none of our pipes open. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	/* Where close_range() fails, before Linux 5.9 or under seccomp, this goes through /proc. */
	closefrom(STDOUT_FILENO);
	privilege_drop();

	struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				{ .fd = signalfd(-1, signals, 0), .events = POLLIN } };

	while (poll(fds, 2, -1) > 0 && !fds[0].revents &&
	       read(fds[1].fd, &signal, sizeof(signal)) > 0)
		send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
}

int witness_start(const sigset_t *signals)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0) {
		report_signals(ends[1], signals);
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

bool witness_saw_signal(int witness)
{
	char reports[16];

	return poll(&(struct pollfd){ .fd = witness, .events = POLLIN }, 1, WAIT_MS) > 0 &&
	       read(witness, reports, sizeof(reports)) > 0;
}
