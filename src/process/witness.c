#include "process/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/clock.h"
#include "process/privilege.h"

/* For a sender that signals each process of the group in turn. */
#define SENDER_MS 200
/* For the child to get a CPU. */
#define ANSWER_MS 5000

/* The child sends it back with `was_seen` filled in. */
struct question {
	uint64_t asked_ns; /* tells its answer from a late one to an earlier question */
	int number;
	int was_seen;
};

static bool has_input(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

static bool take_signal(int signals, sigset_t *seen, int number)
{
	struct signalfd_siginfo signal;

	while (has_input(signals, sigismember(seen, number) ? 0 : SENDER_MS) &&
	       read(signals, &signal, sizeof(signal)) > 0)
		sigaddset(seen, (int)signal.ssi_signo);

	bool was_seen = sigismember(seen, number);

	sigdelset(seen, number);
	return was_seen;
}

static void answer_questions(int channel, const sigset_t *signals)
{
	struct question question;
	sigset_t seen;

	/* Under our name, killall would find it too. And it must hold none of our pipes open. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	/* Where close_range() fails, before Linux 5.9 or under seccomp, this goes through /proc. */
	closefrom(STDOUT_FILENO);
	privilege_drop();
	sigemptyset(&seen);

	int pending = signalfd(-1, signals, 0);

	while (read(STDIN_FILENO, &question, sizeof(question)) > 0) {
		question.was_seen = take_signal(pending, &seen, question.number);
		send(STDIN_FILENO, &question, sizeof(question), MSG_NOSIGNAL);
	}
}

int witness_start(const sigset_t *signals)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0) {
		answer_questions(ends[1], signals);
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

bool witness_saw_signal(int witness, int number)
{
	struct question question = { .asked_ns = clock_now_ns(), .number = number }, answer;

	if (send(witness, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	while (has_input(witness, ANSWER_MS) && read(witness, &answer, sizeof(answer)) > 0)
		if (answer.asked_ns == question.asked_ns)
			return answer.was_seen;
	return false;
}
