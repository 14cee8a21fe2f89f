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
/* How long the child may go without a CPU. */
#define ANSWER_MS 5000

/* The child sends it back with `was_seen` filled in. */
struct question {
	uint64_t asked_ns; /* tells its answer from a late one to an earlier question */
	int number;
	int was_seen;
};

/* The child has it blocked, so it stays pending until this takes it. */
static bool take_signal(int number)
{
	const struct timespec timeout = { .tv_nsec = SENDER_NS };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &timeout)) == number;
}

static void answer_questions(int channel)
{
	struct question question;

	/* Under our name, killall would find it too. And it must hold none of our pipes open. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	/* Where close_range() fails, before Linux 5.9 or under seccomp, this goes through /proc. */
	closefrom(STDOUT_FILENO);
	privilege_drop();
	while (read(STDIN_FILENO, &question, sizeof(question)) > 0) {
		question.was_seen = take_signal(question.number);
		send(STDIN_FILENO, &question, sizeof(question), MSG_NOSIGNAL);
	}
}

int signal_helper_start(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0) {
		answer_questions(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

bool signal_helper_saw_signal(int signal_helper, int number)
{
	struct question question = { .asked_ns = clock_now_ns(), .number = number }, answer;
	struct pollfd channel = { .fd = signal_helper, .events = POLLIN };

	if (send(signal_helper, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	while (poll(&channel, 1, ANSWER_MS) > 0 && read(signal_helper, &answer, sizeof(answer)) > 0)
		if (answer.asked_ns == question.asked_ns)
			return answer.was_seen;
	return false;
}
