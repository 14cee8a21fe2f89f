#include "process/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/privilege.h"

/* For a sender that signals each process of the group in turn. */
#define SENDER_MS 200
/* For the child to get a CPU. */
#define ANSWER_MS 5000

/* The child echoes a QUESTION after it has reported the signals that it had by then. */
static const char REPORT = 's', QUESTION = '?';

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

	for (char byte = REPORT; poll(fds, 2, -1) > 0; byte = REPORT) {
		if ((fds[1].revents ? read(fds[1].fd, &signal, sizeof(signal))
				    : read(STDIN_FILENO, &byte, 1)) <= 0)
			return;
		send(STDIN_FILENO, &byte, 1, MSG_NOSIGNAL);
	}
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
	struct pollfd channel = { .fd = witness, .events = POLLIN };
	bool has_seen = false;
	char byte;

	poll(&channel, 1, SENDER_MS);
	if (send(witness, &QUESTION, 1, MSG_NOSIGNAL) < 0)
		return false;
	while (poll(&channel, 1, ANSWER_MS) > 0 && read(witness, &byte, 1) > 0 && byte == REPORT)
		has_seen = true;
	return has_seen;
}
