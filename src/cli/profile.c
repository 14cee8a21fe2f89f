/* transect profile: where the CPU time goes, as stacks. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/run.h"
#include "process/clock.h"
#include "process/procfs.h"

#define DEFAULT_HERTZ 49
#define LAUNCHED_HERTZ 997
#define DEFAULT_BUFFER_KIB 8192
#define LAUNCHED_BUFFER_KIB 16384
/* The kernel's timer does not go faster. */
#define PERIOD_MIN_NS 10000
#define TABLE_SLOTS_MAX (1 << 26)
#define KIB 1024
#define SLICE_NS (50 * NS_PER_MS)

struct sampling {
	int64_t hertz;
	int64_t period_ns;
	int64_t cpu;
	int64_t count_slots;
	int64_t stack_slots;
	int64_t buffer_kib;
	bool user_only;
	bool kernel_only;
	bool include_idle;
	bool source_lines;
	const char *cgroup_map;
	const char *mount_namespace_map;
};

static const char introduction[] =
	"usage: transect profile [options] [SECONDS] [-p PID | -L TID | --cgroup PATH | -- "
	"COMMAND]\n"
	"\n"
	"Shows where CPU time goes, as stacks through script, native and kernel code.\n"
	"Without a target, samples the whole machine.\n"
	"\n"
	"Examples:\n"
	"  sudo transect profile -- python3 app.py       a command, from start to end\n"
	"  sudo transect profile -p 185 --children 30    a server and its workers, for 30 s\n"
	"  sudo transect profile -p 185 -o app.html      until Ctrl-C, as a flame graph\n"
	"  sudo transect profile -p 185 -o app.transect  a recording, for transect report\n";

static bool refuse_ebpf(const struct option_spec *spec, const char *text, void *field,
			GError **error)
{
	return usage_error(error, "--ebpf has nothing to print: no source is compiled at run time\n"
				  "To see the loaded programs, use bpftool prog.");
}

#define FIELD(name) offsetof(struct sampling, name)

static const struct option_spec sampling_options[] = {
	{ "frequency", 'F', "HZ", option_number, FIELD(hertz),
	  "samples a second (49; 997 for a command)", 1, NS_PER_SECOND / PERIOD_MIN_NS },
	{ "count", 'c', "N", option_number, FIELD(period_ns), "a sample every N ns of CPU time",
	  PERIOD_MIN_NS, G_MAXINT64 },
	{ "user-stacks-only", 'U', NULL, option_flag, FIELD(user_only), "no kernel frames" },
	{ "kernel-stacks-only", 'K', NULL, option_flag, FIELD(kernel_only), "no user frames" },
	{ "include-idle", 'I', NULL, option_flag, FIELD(include_idle), "keep the idle task" },
	{ "inline", 0, NULL, option_flag, FIELD(source_lines),
	  "files, lines and inlined functions of native code" },
	{ "cpu", 'C', "N", option_number, FIELD(cpu), "only this CPU", 0, G_MAXUINT16 },
	{ "cgroupmap", 0, "PATH", option_string, FIELD(cgroup_map),
	  "only cgroup ids in this pinned BPF hash" },
	{ "mntnsmap", 0, "PATH", option_string, FIELD(mount_namespace_map),
	  "only mount namespace ids in this pinned BPF hash" },
	{ "hash-storage-size", 0, "N", option_number, FIELD(count_slots),
	  "counters in the kernel (40960)", 1, TABLE_SLOTS_MAX },
	{ "stack-storage-size", 0, "N", option_number, FIELD(stack_slots),
	  "stacks that the kernel remembers (16384)", 1, TABLE_SLOTS_MAX },
	{ "buffer-size", 0, "KIB", option_number, FIELD(buffer_kib),
	  "the ring buffer for new stacks (8192; 16384 for a command)", 4, 1 << 20 },
	{ "ebpf", 0, NULL, refuse_ebpf },
	{ 0 },
};

static bool check_sampling(struct sampling *sampling, const struct target *target,
			   const struct outputs *outputs, GError **error)
{
	g_autoptr(GArray) cpus = procfs_online_cpus();

	if (!options_exclude(sampling->hertz, "-F", sampling->period_ns, "-c", error) ||
	    !options_exclude(sampling->user_only, "-U", sampling->kernel_only, "-K", error) ||
	    !options_exclude(sampling->kernel_only, "-K",
			     outputs->report.view.frames == VIEW_SCRIPT, "--frames script", error))
		return false;
	if (sampling->cpu >= 0 && !procfs_list_has(cpus, (int)sampling->cpu))
		return usage_error(error,
				   "CPU %" PRId64 " is not online\nlscpu lists those that are.",
				   sampling->cpu);
	if (!sampling->hertz && !sampling->period_ns)
		sampling->hertz = target->command ? LAUNCHED_HERTZ : DEFAULT_HERTZ;
	/* A program's start meets the most code that has no rules loaded yet. */
	if (!sampling->buffer_kib)
		sampling->buffer_kib = target->command ? LAUNCHED_BUFFER_KIB : DEFAULT_BUFFER_KIB;
	if (sampling->hertz)
		sampling->period_ns = (int64_t)NS_PER_SECOND / sampling->hertz;
	return true;
}

static char *heading_for(const struct sampling *sampling, const struct target *target)
{
	g_autofree char *whom = target_describe(target);
	GString *text = g_string_new("Sampling at ");

	if (sampling->hertz)
		g_string_append_printf(text, "%" PRId64 " Hertz", sampling->hertz);
	else
		g_string_append_printf(text, "every %" PRId64 " events", sampling->period_ns);
	g_string_append_printf(text, " of %s by %s stack", whom,
			       sampling->user_only     ? "user"
			       : sampling->kernel_only ? "kernel"
						       : "user + kernel");
	if (sampling->cpu >= 0)
		g_string_append_printf(text, " on CPU#%" PRId64, sampling->cpu);
	if (target->duration_ns)
		g_string_append_printf(text, " for %.12g secs.",
				       (double)target->duration_ns / NS_PER_SECOND);
	else
		g_string_append(text, "... Hit Ctrl-C to end.");
	return g_string_free(text, false);
}

static int profile(const struct sampling *sampling, struct target *target, struct outputs *outputs)
{
	bool timed = outputs->traits & FORMAT_TIMED || !g_strcmp0(outputs->report.table, "samples");
	struct capture_options options = {
		.cgroup_map = sampling->cgroup_map,
		.mount_namespace_map = sampling->mount_namespace_map,
		.cpu = (int)sampling->cpu,
		.include_idle = sampling->include_idle,
		.period_ns = sampling->period_ns,
		.slice_ns = timed ? SLICE_NS : 0,
		.user_stacks = !sampling->kernel_only,
		.kernel_stacks = !sampling->user_only,
		.addresses = outputs->report.view.addresses || sampling->source_lines,
		.source_lines = sampling->source_lines,
		.source_files = outputs->traits & FORMAT_SOURCE && !outputs->report.no_source,
		.count_slots = sampling->count_slots,
		.stack_slots = sampling->stack_slots,
		.ring_bytes = 1U << g_bit_storage(sampling->buffer_kib * KIB - 1),
		.notice = message_warn,
	};
	struct user *user = user_from_sudo();
	g_autoptr(GError) error = NULL;
	int status;

	if (target_open(target, user, &options, &error)) {
		g_autofree char *heading = heading_for(sampling, target);

		outputs->owner = user;
		status = run_capture(target, &options, outputs, heading);
	} else {
		status = message_fail(error);
	}
	user_free(user);
	return status;
}

int command_profile(int count, char **arguments)
{
	struct sampling sampling = { .cpu = -1, .count_slots = 40960, .stack_slots = 16384 };
	struct target target = { 0 };
	struct outputs outputs = OUTPUTS_INIT;
	const struct option_group groups[] = {
		{ "Target", target_options, &target },
		{ "Sampling", sampling_options, &sampling },
		{ "Output", output_options, &outputs },
		{ NULL, view_options, &outputs },
	};
	struct command_line line = { "profile", introduction, groups, G_N_ELEMENTS(groups) };
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	if (options_parse(&line, count, arguments, &error) && !line.help_shown &&
	    target_check(&target, &line, &error) && outputs_check(&outputs, &error) &&
	    check_sampling(&sampling, &target, &outputs, &error))
		status = profile(&sampling, &target, &outputs);
	if (error)
		status = message_fail(error);
	g_ptr_array_unref(line.positionals);
	target_clear(&target);
	outputs_clear(&outputs);
	return status;
}
