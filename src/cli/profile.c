/* transect profile: where the time goes, or where an event happens, as stacks. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file/handle.h"
#include "cli/commands.h"
#include "cli/options/event_option.h"
#include "cli/options/messages.h"
#include "cli/run.h"
#include "mode/modes.h"
#include "runtime/executable.h"

#define DEFAULT_HERTZ 49
#define DEFAULT_MIN_WAIT_NS 1000

struct profile {
	struct run run;
	bool off_cpu, wall, wakers;
	int64_t min_wait_ns; /* -1 if not given */
	const char *event_name, *weight;
	struct event event;
};

static const char introduction[] =
	"usage: transect profile [options] [SECONDS] [TARGET]\n"
	"\n"
	"Shows where time goes, as stacks through script, native and kernel code.\n"
	"TARGET is one of the first options, or -- COMMAND. Without one, it is the whole machine.\n"
	"\n"
	"Examples:\n"
	"  sudo transect profile -- ./app                a command, from start to end\n"
	"  sudo transect profile -p 185 --children 30    a server and its workers, for 30 s\n"
	"  sudo transect profile -p 185 -o app.html      until Ctrl-C, as a flame graph\n"
	"  sudo transect profile -p 185 -o app.transect  a recording, for transect report\n"
	"  sudo transect profile -p 185 --off-cpu        where it waits\n"
	"  sudo transect profile -p 185 -e syscall:write --weight arg2   who writes how much\n";

#define FIELD(name) offsetof(struct profile, name)

static const struct option_spec measure_options[] = {
	{ "off-cpu", 0, NULL, option_flag, FIELD(off_cpu), "time spent waiting, in microseconds" },
	{ "wall", 0, NULL, option_flag, FIELD(wall),
	  "time spent running or waiting, in microseconds" },
	{ "min-wait", 0, "TIME", option_duration, FIELD(min_wait_ns),
	  "leave out shorter waits (1us)", 0, 3600 * NS_PER_SECOND },
	{ "wakers", 0, NULL, option_flag, FIELD(wakers), "add the stack that ended each wait" },
	{ "event", 'e', "EVENT", option_string, FIELD(event_name),
	  "page-faults, cycles, syscall:NAME, tracepoint:NAME, uprobe:FILE:FUNCTION, "
	  "usdt:PROVIDER:NAME, ..." },
	{ "weight", 0, "argN", option_string, FIELD(weight),
	  "sum that argument of the event, from arg0" },
	{ 0 },
};

static char *heading(const struct run *run, const char *target_name, bool is_brief)
{
	const struct profile *profile = run->command;
	const struct sampling *sampling = &run->sampling;
	const char *stacks = sampling->user_only     ? " by user stack"
			     : sampling->kernel_only ? " by kernel stack"
			     : is_brief		     ? ""
						     : " by user + kernel stack";
	g_autofree char *cpu = g_strdup_printf(" on CPU#%" PRId64, sampling->cpu);
	g_autofree char *rest =
		g_strconcat(" of ", target_name, stacks, sampling->cpu >= 0 ? cpu : "", NULL);

	if (profile->off_cpu || profile->wall)
		return g_strconcat("Tracing ", profile->wall ? "wall" : "off-CPU", " time (us)",
				   rest, NULL);
	if (profile->weight)
		return g_strconcat("Summing ", profile->weight, " at ", profile->event_name, rest,
				   NULL);
	if (profile->event_name)
		return g_strconcat("Counting ", profile->event_name, rest, NULL);
	if (sampling->hertz)
		return g_strdup_printf("Sampling at %" PRId64 " Hertz%s", sampling->hertz, rest);
	return g_strdup_printf("Sampling at every %" PRId64 " events%s", sampling->count, rest);
}

static bool check_waits(const struct profile *profile, GError **error)
{
	const struct sampling *sampling = &profile->run.sampling;
	const char *mode = profile->wall ? "--wall" : "--off-cpu";
	bool waits = profile->off_cpu || profile->wall;

	if (!waits && (profile->wakers || profile->min_wait_ns >= 0))
		return usage_error(error, "%s needs --off-cpu or --wall",
				   profile->wakers ? "--wakers" : "--min-wait");
	return options_exclude(profile->off_cpu, "--off-cpu", profile->wall, "--wall", error) &&
	       options_exclude(waits, mode, profile->event_name, "-e", error) &&
	       options_exclude(waits, mode, sampling->cpu >= 0, "-C", error) &&
	       options_exclude(waits, mode, sampling->include_idle, "-I", error) &&
	       options_exclude(profile->off_cpu, mode, sampling->hertz || sampling->count, "a rate",
			       error);
}

static bool check_event(struct profile *profile, GError **error)
{
	const struct run *run = &profile->run;
	const struct event *event = &profile->event;

	if (!profile->event_name)
		return !profile->weight || usage_error(error, "--weight needs -e");
	if (!options_exclude(run->sampling.hertz, "-F", true, "-e", error) ||
	    !event_option_parse(&profile->event, profile->event_name, profile->weight,
				run->sampling.count, error))
		return false;
	if (event_is_in_file(event) && !run->target.pids && !run->target.tids &&
	    !run->target.command && !run->target.executable)
		return usage_error(error,
				   "%s is attached for each process\nGive -p, --exe or a command.",
				   event->text);
	return options_exclude(event->kind != EVENT_COUNTER, event->text, run->sampling.cpu >= 0,
			       "-C", error);
}

/* Whether the executable has DWARF, and is not an interpreter. */
static bool has_own_lines(const char *path)
{
	AUTO_CLOSE int fd =
		handle_reopen_regular(open(path, O_PATH | O_CLOEXEC), &(struct stat){ 0 });
	struct binary *binary = fd >= 0 ? binary_open(fd) : NULL;
	bool has_lines = binary && binary_section(binary, ".debug_info", &(GElf_Shdr){ 0 }) &&
			 !executable_runs_scripts(binary);

	binary_free(binary);
	return has_lines;
}

/* A summary is about lines, so by itself it implies --inline for a native program. */
static void choose_source_lines(struct run *run)
{
	const struct target_arguments *target = &run->target;
	struct pipeline_options *options = &run->session.options;
	g_autofree char *path =
		!target->program && target->pids && target->pids->len
			? g_strdup_printf("/proc/%d/exe", g_array_index(target->pids, pid_t, 0))
			: g_strdup(target->program);

	if (run->outputs.stdout_format == &summary_format && !run->outputs.paths &&
	    !run->continuous.every_ns && path && has_own_lines(path))
		options->source_lines = options->config.addresses = true;
}

static bool prepare(struct run *run, GError **error)
{
	struct profile *profile = run->command;
	bool has_timer = !profile->off_cpu && !profile->event_name;

	if (!options_exclude(run->continuous.max_overhead_percent > 0, "--max-overhead",
			     !has_timer || profile->wall,
			     profile->event_name ? "-e" : "waiting time", error) ||
	    !options_exclude(run->continuous.every_ns, "--every", run->sampling.source_lines,
			     "--inline", error) ||
	    !check_waits(profile, error) || !check_event(profile, error) ||
	    !sampling_check(&run->sampling, &run->target, &run->outputs,
			    has_timer ? DEFAULT_HERTZ : 0, error))
		return false;
	run->heading = heading;
	run->before_open = choose_source_lines;
	run->session.options = sampling_pipeline_options(&run->sampling, &run->outputs);

	struct mode *modes = run->session.options.modes;

	if (has_timer)
		*modes++ = cpu_mode_new(run->sampling.period_ns);
	if (profile->event_name)
		*modes++ = event_mode_new(&profile->event);
	if (profile->off_cpu || profile->wall)
		*modes = off_cpu_mode_new(profile->min_wait_ns < 0 ? DEFAULT_MIN_WAIT_NS
								   : profile->min_wait_ns,
					  profile->wakers);
	return true;
}

int command_profile(int count, char **arguments)
{
	struct profile profile = { RUN_INIT(RECORDING_PROFILE, &profile), .min_wait_ns = -1 };
	const struct option_group groups[] = {
		{ "Target", target_options, &profile.run.target },
		{ "In place of CPU time", measure_options, &profile },
		{ "Sampling", rate_options, &profile.run.sampling },
		{ NULL, sampling_options, &profile.run.sampling },
		{ NULL, backend_options, &profile.run.sampling },
		{ "Continuous mode", continuous_options, &profile.run.continuous },
		{ "Output", output_options, &profile.run.outputs },
		{ NULL, view_options, &profile.run.outputs },
	};
	struct command_line line = { "profile", introduction, groups, G_N_ELEMENTS(groups) };

	profile.run.outputs.has_summary = true;

	int status = run_command(&profile.run, &line, count, arguments, prepare);

	event_option_clear(&profile.event);
	return status;
}
