#include "cli/run.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/priority.h"
#include "base/procfs.h"
#include "cli/options/messages.h"
#include "cli/output/live_recording.h"
#include "cli/output/output_stream.h"
#include "cli/output/summary.h"
#include "session/backend_choice.h"
#include "session/signal_helper.h"

#define TICK_MS 250

struct signals {
	int fd;
	int signal_helper; /* -1 without a command */
};

static struct signals catch_signals(const struct target *target)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t index = 0; index < G_N_ELEMENTS(caught); index++) {
		struct sigaction action;

		/* nohup is obeyed. A script's background job has SIGINT ignored, yet expects it to
		 * work. */
		sigaction(caught[index], NULL, &action);
		if (caught[index] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[index]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	output_stream_ignore_signals();
	return (struct signals){ .signal_helper = target->command ? signal_helper_start() : -1,
				 .fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC) };
}

static bool has_input(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static void show_progress(const struct driver *driver, uint64_t elapsed_ns)
{
	g_autofree char *progress = driver->describe_progress(driver);
	g_autofree char *line =
		g_strdup_printf("[%.0f s, %s]", (double)elapsed_ns / NS_PER_SECOND, progress);

	message_progress(line);
}

/* With a duration, --exe goes on to catch later runs. */
static bool executable_has_ended(const struct target *target, const struct driver *driver)
{
	return target->executable && !target->duration_ns && driver->has_had_target(driver) &&
	       !driver->count_running(driver);
}

/* A step renders what is shown live, except that of a dump, which races with the threads. */
static bool take_step(struct run *run, struct driver *driver, struct recording *recording,
		      bool is_new)
{
	bool was_raised = run->options.dump ? false : priority_restore();
	bool goes_on = run->step(run, driver, recording, is_new);

	if (was_raised)
		priority_raise();
	return goes_on;
}

/* Returns whether it was the target's exit that ended it. */
static bool capture_until_end(struct run *run, struct driver *driver, struct recording *recording,
			      struct live_recording *live)
{
	const struct target *target = &run->target;
	const int fds[] = { run->outputs.cancel_fd, run->input_fd,
			    target->lifetime ? lifetime_fd(target->lifetime) : -1 };
	uint64_t start_ns = clock_now_ns();
	uint64_t end_ns = target->duration_ns ? start_ns + target->duration_ns : UINT64_MAX;
	/* Ticks are for the terminal, and for targets whose exit gives no sign. */
	uint64_t interval_ns =
		message_is_terminal() || run->step || target->tids || target->executable
			? TICK_MS * NS_PER_MS
			: NS_PER_SECOND;
	uint64_t tick_ns = run->step ? start_ns : start_ns + interval_ns;

	for (uint64_t now_ns = start_ns; now_ns < end_ns && !has_input(run->outputs.cancel_fd);) {
		uint64_t period_ns = MIN(continuous_next_ns(&run->continuous), end_ns - start_ns);
		bool is_new = driver->step(driver, fds, G_N_ELEMENTS(fds),
					   MIN(tick_ns, start_ns + period_ns));

		if (is_new)
			live_recording_commit(live);
		if (target->lifetime && lifetime_has_ended(target->lifetime))
			return true;
		if (run->step && !take_step(run, driver, recording, is_new))
			break;
		now_ns = clock_now_ns();
		governor_step(&run->continuous.governor, driver, recording);
		if (now_ns - start_ns >= period_ns && now_ns < end_ns)
			continuous_close_period(&run->continuous, &run->outputs, recording, driver);
		if (now_ns < tick_ns)
			continue;
		if (executable_has_ended(target, driver))
			break;
		if (!run->step)
			show_progress(driver, now_ns - start_ns);
		tick_ns = now_ns + interval_ns;
	}
	return false;
}

/* What is sent to us alone is meant for the command too. What is sent to the group, it has had. */
static void take_signals(const struct target *target, const struct signals *signals)
{
	struct signalfd_siginfo signal;

	while (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (!target->command)
			continue;

		bool was_delivered =
			signal_helper_saw_signal(signals->signal_helper, (int)signal.ssi_signo) &&
			getpgid(target->launch.pid) == getpgrp();

		if (!was_delivered && (pid_t)signal.ssi_pid != target->launch.pid)
			kill(target->launch.pid, (int)signal.ssi_signo);
	}
}

static int wait_for_command(struct target *target, const struct signals *signals)
{
	struct pollfd fds[] = { { .fd = signals->fd, .events = POLLIN },
				{ .fd = lifetime_fd(target->lifetime), .events = POLLIN } };
	g_autoptr(GError) error = NULL;
	bool said = false;
	int status;

	while ((status = launch_poll(&target->launch, &error)) < 0) {
		take_signals(target, signals);
		if (poll(fds, G_N_ELEMENTS(fds), TICK_MS) == 0 && !said) {
			fprintf(stderr, "  Waiting for the command (PID %d) to end.\n",
				target->launch.pid);
			said = true;
		}
	}
	if (error)
		message_fail(error);
	return status;
}

static void note_survivors(const struct driver *driver)
{
	unsigned int count = driver->count_running(driver);
	g_autofree char *message = g_strdup_printf(
		"the target has exited, but %u of its descendants %s still running\n"
		"To go on with them, use -p or --cgroup.",
		count, count == 1 ? "is" : "are");

	if (count)
		message_warn(message);
}

static bool never_ran(const struct target *target)
{
	return target->command && launch_has_failed(&target->launch);
}

static bool record(struct run *run, struct recording *recording, GError **error)
{
	run->options.measure_cost = run->continuous.governor.limit_percent > 0;

	struct driver *driver = run->open ? run->open(run, recording, error)
					  : backend_open(&run->options, recording, error);
	struct outputs *outputs = &run->outputs;
	struct target *target = &run->target;

	if (!driver || (run->begin && !run->begin(run, error))) {
		if (driver)
			driver->free(driver);
		return false;
	}

	run->sampling.user_only |= run->options.backend == BACKEND_PTRACE;

	g_autofree char *heading = run->heading ? run->heading(run) : NULL;

	recording->metadata.heading = recording_string(recording, heading);

	struct live_recording *live =
		run->continuous.every_ns ? NULL : live_recording_new(outputs, recording);

	continuous_begin(&run->continuous, target);

	/*
	 * Replacing a file can take longer than the ring buffer lasts at a cold start. But a
	 * command may yet fail to start, so there it waits for the first commit.
	 */
	if (!target->command)
		live_recording_commit(live);
	driver->start(driver);
	if (recording->metadata.heading)
		outputs_announce(outputs, recording->metadata.heading);
	if (run->announced)
		run->announced(run);
	if (target->command)
		launch_release(&target->launch);

	bool exited = capture_until_end(run, driver, recording, live);

	driver->stop(driver);
	if (run->end)
		run->end(run, recording);
	if (!never_ran(target))
		live_recording_commit(live);
	driver->finish(driver);
	live_recording_finish(live);
	message_progress(NULL);
	if (exited && run->options.children)
		note_survivors(driver);
	driver->free(driver);
	return true;
}

static struct recording *begin_recording(const struct run *run)
{
	struct recording *recording = recording_new();
	g_autofree char *own_line = procfs_command_line(getpid()),
			*title = target_title(&run->target);
	struct metadata *metadata = &recording->metadata;
	struct utsname system;

	metadata->command_line = recording_string(recording, own_line);
	metadata->target = recording_string(recording, title);
	metadata->version = TRANSECT_VERSION;
	metadata->command = run->command;
	metadata->event = run->options.event ? run->options.event->text : NULL;
	metadata->view = run->outputs.report.view;
	metadata->slice_ns = run->options.slice_ns;
	if (uname(&system) == 0) {
		metadata->host = recording_string(recording, system.nodename);
		metadata->kernel = recording_string(recording, system.release);
	}
	return recording;
}

static int run_capture(struct run *run)
{
	struct recording *recording = begin_recording(run);
	struct outputs *outputs = &run->outputs;
	struct target *target = &run->target;
	g_autoptr(GError) error = NULL;
	struct signals signals = catch_signals(target);
	int status;

	outputs->cancel_fd = signals.fd;
	outputs->irreplaceable = true;
	if (record(run, recording, &error)) {
		take_signals(target, &signals);

		bool written = true;

		if (!never_ran(target) && run->continuous.every_ns) {
			continuous_close_period(&run->continuous, outputs, recording, NULL);
		} else if (!never_ran(target)) {
			written = outputs_write(outputs, recording);
			summary_print(recording, outputs->written);
		}
		written &= continuous_end(&run->continuous);
		status = target->command ? wait_for_command(target, &signals) : EXIT_SUCCESS;
		if (!written && status == EXIT_SUCCESS)
			status = EXIT_FAILURE;
	} else {
		if (target->command)
			launch_cancel(&target->launch);
		status = message_fail(error);
	}
	close(signals.fd);
	if (signals.signal_helper >= 0)
		close(signals.signal_helper);
	recording_free(recording);
	return status;
}

int run_command(struct run *run, struct command_line *line, int count, char **arguments,
		bool (*prepare)(struct run *run, GError **error))
{
	struct user *user = user_from_sudo();
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	run->outputs.owner = user;
	if (options_parse(line, count, arguments, &error) && !line->help_shown &&
	    target_check(&run->target, line, &error) && outputs_check(&run->outputs, &error) &&
	    continuous_check(&run->continuous, &run->outputs, &error) && prepare(run, &error) &&
	    target_open(&run->target, user, &run->options, &error))
		status = run_capture(run);
	if (error)
		status = message_fail(error);
	g_ptr_array_unref(line->positionals);
	continuous_end(&run->continuous);
	target_clear(&run->target);
	outputs_clear(&run->outputs);
	user_free(user);
	return status;
}
