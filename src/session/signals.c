#include "session/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "session/signal_helper.h"

#define IDLE_MS 250

struct signals signals_catch(struct launch *launch)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t index = 0; index < G_N_ELEMENTS(caught); index++) {
		struct sigaction action;

		/*
		 * An ignored SIGHUP stays so, for nohup. A script's background job has SIGINT
		 * ignored, yet expects it to work.
		 */
		sigaction(caught[index], NULL, &action);
		if (caught[index] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[index]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);

	int helper = launch ? signal_helper_start() : -1;

	return (struct signals){ signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), launch, helper };
}

void signals_close(struct signals *signals)
{
	close(signals->fd);
	if (signals->helper >= 0)
		close(signals->helper);
}

/* A signal sent to the process group has already reached the command. Any other is forwarded. */
void signals_forward(const struct signals *signals)
{
	struct signalfd_siginfo signal;

	while (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (!signals->launch)
			continue;

		pid_t command = signals->launch->pid;
		bool was_delivered =
			signal_helper_saw_signal(signals->helper, (int)signal.ssi_signo) &&
			getpgid(command) == getpgrp();

		if (!was_delivered && (pid_t)signal.ssi_pid != command)
			kill(command, (int)signal.ssi_signo);
	}
}

int signals_wait_for_command(const struct signals *signals, const struct lifetime *lifetime,
			     bool returns_if_idle, GError **error)
{
	struct pollfd fds[] = { { .fd = signals->fd, .events = POLLIN },
				{ .fd = lifetime_fd(lifetime), .events = POLLIN } };
	int status;

	while ((status = launch_poll(signals->launch, error)) < 0) {
		signals_forward(signals);
		if (poll(fds, G_N_ELEMENTS(fds), IDLE_MS) == 0 && returns_if_idle)
			break;
	}
	return status;
}
