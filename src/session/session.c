#include "session/session.h"

#include <poll.h>

#include "base/clock.h"
#include "base/priority.h"
#include "session/backend_choice.h"

#define TICK_NS (250 * NS_PER_MS)

static bool has_input(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

/* With a duration, --exe keeps waiting for later runs of the program. */
static bool executable_has_ended(const struct session *session)
{
	return session->options.config.target.executable && !session->duration_ns &&
	       pipeline_has_had_target(session->pipeline) &&
	       !pipeline_count_running(session->pipeline);
}

static bool show_step(struct session *session, bool is_updated)
{
	bool was_raised = priority_restore();
	bool goes_on = session->listener.on_step(session, is_updated);

	if (was_raised)
		priority_raise();
	return goes_on;
}

static void deliver_period(void *context)
{
	struct session *session = context;

	session->listener.on_period(session, &session->period, false);
	recording_free(session->period.recording);
}

static void end_period(struct session *session)
{
	bool was_raised = priority_restore();

	/* A blocked output stalls the capture here, so that periods do not pile up in memory. */
	worker_wait(&session->worker);
	if (was_raised)
		priority_raise();
	session->period = periods_cut(&session->periods, session->pipeline);
	session->listener.on_cut(session, session->period.recording);
	worker_run(&session->worker, deliver_period, session);
}

void session_end_last_period(struct session *session)
{
	struct period period = periods_cut_last(&session->periods, session->recording);

	session->listener.on_period(session, &period, true);
	recording_free(period.recording);
}

/*
 * Ticks refresh the terminal, and poll for the exit of targets that have no pidfd. The first ones
 * come sooner, so that the listener can look at a short-lived target before it exits.
 */
static uint64_t tick_interval_ns(const struct session *session, uint64_t elapsed_ns)
{
	const struct target *target = &session->options.config.target;
	bool is_frequent = session->is_interactive || session->listener.on_step || target->tids ||
			   target->executable || elapsed_ns < NS_PER_SECOND;

	return is_frequent ? TICK_NS : NS_PER_SECOND;
}

/* Returns whether it was the target's exit that ended the loop. */
static bool run_loop(struct session *session)
{
	const struct session_listener *listener = &session->listener;
	uint64_t start_ns = clock_now_ns();
	uint64_t end_ns = session->duration_ns ? start_ns + session->duration_ns : UINT64_MAX;
	uint64_t tick_ns = listener->on_step ? start_ns : start_ns + TICK_NS;

	for (uint64_t now_ns = start_ns; now_ns < end_ns && !has_input(session->cancel_fd);) {
		uint64_t period_end_ns =
			start_ns + MIN(periods_end_ns(&session->periods), end_ns - start_ns);
		struct poll_set set = { .until_ns = MIN(tick_ns, period_end_ns) };

		poll_set_add(&set, session->cancel_fd);
		poll_set_add(&set, session->input_fd);
		poll_set_add(&set, session->lifetime ? lifetime_fd(session->lifetime) : -1);

		bool is_updated = pipeline_step(session->pipeline, &set);

		if (is_updated)
			listener->on_update(session);
		/* Ctrl-C reaches a launched command too, which may exit before this step ends. */
		if (session->lifetime && lifetime_has_ended(session->lifetime))
			return !has_input(session->cancel_fd);
		if (listener->on_step && !show_step(session, is_updated))
			break;
		now_ns = clock_now_ns();
		governor_step(&session->governor, session->pipeline);
		if (now_ns >= period_end_ns && now_ns < end_ns)
			end_period(session);
		if (now_ns < tick_ns)
			continue;
		if (executable_has_ended(session))
			break;
		listener->on_tick(session);
		if (!listener->on_step)
			listener->on_progress(session, now_ns - start_ns);
		tick_ns = now_ns + tick_interval_ns(session, now_ns - start_ns);
	}
	return false;
}

bool session_run(struct session *session, GError **error)
{
	const struct session_listener *listener = &session->listener;

	session->options.config.measure_cost = session->governor.limit_percent > 0;
	backend_choose(&session->options);
	session->pipeline = pipeline_new(&session->options, session->recording, error);
	if (!session->pipeline)
		return false;
	if (!listener->on_open(session, error)) {
		g_clear_pointer(&session->pipeline, pipeline_free);
		return false;
	}
	pipeline_start(session->pipeline);
	listener->on_start(session);
	if (session->launch)
		launch_release(session->launch);

	bool has_exited = run_loop(session);

	pipeline_stop(session->pipeline);
	worker_wait(&session->worker);
	listener->on_stop(session);
	pipeline_finish(session->pipeline);
	listener->on_finish(session, has_exited);
	g_clear_pointer(&session->pipeline, pipeline_free);
	return true;
}

bool session_never_ran(const struct session *session)
{
	return session->launch && launch_has_failed(session->launch);
}
