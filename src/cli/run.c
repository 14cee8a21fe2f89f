#include "cli/run.h"

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/diagnosis/table_check.h"
#include "cli/options/messages.h"
#include "cli/output/closing.h"
#include "session/signals.h"

static char *make_heading(const struct run *run, bool is_brief)
{
	g_autofree char *target_name = target_describe(&run->target);
	g_autofree char *start = run->heading(run, target_name, is_brief);
	double seconds = (double)run->target.duration_ns / NS_PER_SECOND;

	return run->target.duration_ns ? g_strdup_printf("%s for %.12g secs.", start, seconds)
				       : g_strconcat(start, "... Hit Ctrl-C to end.", NULL);
}

static bool on_open(struct session *session, GError **error)
{
	struct run *run = session->context;
	struct recording *recording = session->recording;

	if (run->on_open && !run->on_open(run, error))
		return false;
	run->sampling.user_only |= !session->pipeline->backend.ops->has_kernel_stacks;

	g_autofree char *heading = run->heading ? make_heading(run, false) : NULL;

	recording->metadata.heading = recording_string(recording, heading);
	table_check_warn(recording, run->outputs.report.table);
	diagnosis_begin(&run->diagnosis, session->pipeline);
	if (!run->continuous.every_ns)
		run->live = live_recording_new(&run->outputs, recording);
	continuous_begin(&run->continuous, &run->target);
	/*
	 * At a cold start, the ring buffer can fill in the time that replacing a file takes, so
	 * replace it before capture starts. But a launched command may still fail to exec, so then
	 * the file is replaced at the first update.
	 */
	if (!session->launch)
		live_recording_commit(run->live, NULL);
	return true;
}

static void on_start(struct session *session)
{
	struct run *run = session->context;

	if (run->heading) {
		g_autofree char *brief = make_heading(run, true);

		outputs_announce(&run->outputs, session->recording->metadata.heading, brief);
	}
	if (run->on_start)
		run->on_start(run);
}

static void on_update(struct session *session)
{
	live_recording_commit(((struct run *)session->context)->live, &session->worker);
}

static bool on_step(struct session *session, bool is_updated)
{
	struct run *run = session->context;

	if (run->on_step)
		return run->on_step(run, is_updated);
	return live_text_step(&run->text) || run->outputs.paths;
}

static void on_tick(struct session *session)
{
	diagnosis_poll(&((struct run *)session->context)->diagnosis, session->pipeline);
}

static void on_progress(struct session *session, uint64_t elapsed_ns)
{
	/* The worker may be printing a period's summary. */
	if (!session->is_interactive ||
	    (session->periods.every_ns && !worker_is_idle(&session->worker)))
		return;

	g_autofree char *progress = pipeline_describe_progress(session->pipeline);
	g_autofree char *line =
		g_strdup_printf("[%.0f s, %s]", (double)elapsed_ns / NS_PER_SECOND, progress);

	message_progress(line);
}

static void on_cut(struct session *session, struct recording *period)
{
	diagnosis_add_to_period(&((struct run *)session->context)->diagnosis, session->pipeline,
				period);
}

static void on_period(struct session *session, const struct period *period, bool is_last)
{
	struct run *run = session->context;

	continuous_write_period(&run->continuous, &run->outputs, period, is_last);
}

static void on_stop(struct session *session)
{
	struct run *run = session->context;

	if (run->text.write_new)
		live_text_finish(&run->text, run->outputs.cancel_fd);
	if (run->on_stop)
		run->on_stop(run);
	if (!session_never_ran(session))
		live_recording_commit(run->live, NULL);
}

static void on_finish(struct session *session, bool target_has_exited)
{
	struct run *run = session->context;
	bool may_have_descendants = target_has_exited && session->options.config.target.children;
	unsigned int count = may_have_descendants ? pipeline_count_running(session->pipeline) : 0;

	session->recording->metadata.whole_run =
		session->launch && target_has_exited && !run->continuous.every_ns;
	if (run->continuous.every_ns)
		on_cut(session, session->recording);
	else
		diagnosis_add(&run->diagnosis, session->pipeline);
	live_recording_finish(run->live);
	message_progress(NULL);
	if (count)
		g_message("the target has exited, but %u of its descendants %s still running\n"
			  "To go on with them, use -p or --cgroup.",
			  count, count == 1 ? "is" : "are");
}

static struct recording *begin_recording(const struct run *run)
{
	struct recording *recording = recording_new();
	g_autofree char *own_line = procfs_command_line(getpid()),
			*title = target_title(&run->target);
	g_autoptr(GString) arguments = g_string_new(NULL);
	struct metadata *metadata = &recording->metadata;
	struct utsname system;

	metadata->command_line = recording_string(recording, own_line);
	metadata->target = recording_string(recording, title);
	outputs_retype_own(&run->outputs, arguments);
	target_retype(&run->target, arguments);
	metadata->target_arguments = recording_string(recording, arguments->str);
	metadata->version = TRANSECT_VERSION;
	metadata->kind = run->kind;
	recording_set_view(recording, &run->outputs.report.view);
	if (uname(&system) == 0) {
		metadata->host = recording_string(recording, system.nodename);
		metadata->kernel = recording_string(recording, system.release);
	}
	return recording;
}

static void set_up_session(struct run *run)
{
	struct session *session = &run->session;
	bool has_steps = run->on_step || run->text.write_new;

	session->recording = begin_recording(run);
	session->launch = run->target.command ? &run->target.launch : NULL;
	session->lifetime = run->target.lifetime;
	session->duration_ns = run->target.duration_ns;
	session->periods.every_ns = run->continuous.every_ns;
	session->governor.limit_percent = run->continuous.max_overhead_percent;
	session->is_interactive = message_is_terminal();
	session->context = run;
	session->listener = (struct session_listener){ .on_open = on_open,
						       .on_start = on_start,
						       .on_update = on_update,
						       .on_step = has_steps ? on_step : NULL,
						       .on_tick = on_tick,
						       .on_progress = on_progress,
						       .on_cut = on_cut,
						       .on_period = on_period,
						       .on_stop = on_stop,
						       .on_finish = on_finish };
}

/* Returns whether everything was written and pushed. */
static bool write_results(struct run *run)
{
	struct session *session = &run->session;
	bool written = true;

	if (!session_never_ran(session) && run->continuous.every_ns) {
		session_end_last_period(session);
	} else if (!session_never_ran(session)) {
		written = outputs_write(&run->outputs, session->recording);
		closing_print(&run->outputs, session->recording);
	}
	return continuous_end(&run->continuous) && written;
}

static int wait_for_command(const struct session *session, const struct signals *signals)
{
	g_autoptr(GError) error = NULL;
	int status = signals_wait_for_command(signals, session->lifetime, true, &error);

	if (status < 0) {
		fprintf(stderr, "  Waiting for the command (PID %d) to end.\n",
			session->launch->pid);
		status = signals_wait_for_command(signals, session->lifetime, false, &error);
	}
	if (error)
		message_fail(error);
	/* Ctrl-C is the usual way to end a capture. Scripts have the exit status. */
	else if (status && status != 128 + SIGINT && message_is_terminal())
		g_message("the command failed, with status %d\n"
			  "If it stopped early, this is not a profile of its usual work.",
			  status);
	return status;
}

static int run_session(struct run *run)
{
	struct session *session = &run->session;
	g_autoptr(GError) error = NULL;
	int status;

	set_up_session(run);
	output_stream_ignore_signals();

	struct signals signals = signals_catch(session->launch);

	session->cancel_fd = run->outputs.cancel_fd = signals.fd;
	run->outputs.irreplaceable = true;
	if (run->before_open)
		run->before_open(run);
	if (session_run(session, &error)) {
		signals_forward(&signals);

		bool written = write_results(run);

		status = session->launch ? wait_for_command(session, &signals) : EXIT_SUCCESS;
		if (!written && status == EXIT_SUCCESS)
			status = EXIT_FAILURE;
	} else {
		if (session->launch)
			launch_cancel(session->launch);
		status = message_fail(error);
	}
	signals_close(&signals);
	periods_clear(&session->periods);
	recording_free(session->recording);
	return status;
}

static bool open_target(struct run *run, const struct user *user, GError **error)
{
	bool is_open = target_open(&run->target, user, &run->session.options.config.target, error);

	diagnosis_check_command(&run->diagnosis, run->target.as_root ? NULL : user, *error);
	return is_open;
}

int run_command(struct run *run, struct command_line *line, int count, char **arguments,
		bool (*prepare)(struct run *run, GError **error))
{
	struct pipeline_options *options = &run->session.options;
	struct user *user = user_from_sudo();
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	run->outputs.owner = user;
	run->diagnosis = (struct diagnosis){ arguments, &run->target };
	if (options_parse(line, count, arguments, &error) && !line->help_shown &&
	    target_check(&run->target, line, &error) && outputs_check(&run->outputs, &error) &&
	    continuous_check(&run->continuous, &run->outputs, &error) && prepare(run, &error) &&
	    open_target(run, user, &error))
		status = run_session(run);
	else
		MODES_CALL(options->modes, free);
	if (error)
		status = message_fail(error);
	g_ptr_array_unref(line->positionals);
	continuous_end(&run->continuous);
	diagnosis_clear(&run->diagnosis);
	target_clear(&run->target);
	outputs_clear(&run->outputs);
	user_free(user);
	return status;
}
