#include "cli/sampling.h"

#include <inttypes.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "cli/options/messages.h"

#define LAUNCHED_HERTZ 997
#define DEFAULT_BUFFER_KIB 8192
#define LAUNCHED_BUFFER_KIB 16384
/* perf's cpu-clock timer has a minimum period of 10 us. */
#define PERIOD_MIN_NS 10000
#define TABLE_SLOTS_MAX (1 << 26)
#define KIB 1024

static bool refuse_ebpf(const struct option_spec *spec, const char *text, void *field,
			GError **error)
{
	return usage_error(error, "--ebpf has nothing to print: no source is compiled at run time\n"
				  "To see the loaded programs, use bpftool prog.");
}

static bool choose_backend(const struct option_spec *spec, const char *text, void *field,
			   GError **error)
{
	*(enum backend_kind *)field = g_str_equal(text, "bpf")	  ? BACKEND_BPF
				      : g_str_equal(text, "host") ? BACKEND_PTRACE
								  : BACKEND_ANY;
	return *(enum backend_kind *)field || g_str_equal(text, "auto") ||
	       usage_error(error, "--backend takes auto, bpf or host, not '%s'", text);
}

#define FIELD(name) offsetof(struct sampling, name)

const struct option_spec backend_options[] = {
	{ "backend", 0, "NAME", choose_backend, FIELD(backend),
	  "auto, bpf or host (which needs no privilege)" },
	{ 0 },
};

const struct option_spec rate_options[] = {
	{ "frequency", 'F', "HZ", option_number, FIELD(hertz),
	  "samples a second (997 for a command; else 49, or 99 in timeline and top)", 1,
	  NS_PER_SECOND / PERIOD_MIN_NS },
	{ "count", 'c', "N", option_number, FIELD(count),
	  "a sample every N ns of CPU time, or every Nth event", 1, G_MAXINT64 },
	{ 0 },
};

const struct option_spec sampling_options[] = {
	{ "user-stacks-only", 'U', NULL, option_flag, FIELD(user_only), "no kernel frames" },
	{ "kernel-stacks-only", 'K', NULL, option_flag, FIELD(kernel_only), "no user frames" },
	{ "include-idle", 'I', NULL, option_flag, FIELD(include_idle), "keep the idle task" },
	{ "inline", 0, NULL, option_flag, FIELD(source_lines),
	  "files, lines and inlined functions of native code" },
	{ "cpu", 'C', "N", option_number, FIELD(cpu), "only this CPU; -1 for all", -1,
	  G_MAXUINT16 },
	{ "cgroupmap", 0, "PATH", option_string, FIELD(cgroup_map),
	  "only cgroup ids in this pinned BPF hash" },
	{ "mntnsmap", 0, "PATH", option_string, FIELD(mount_namespace_map),
	  "only mount namespace ids in this pinned BPF hash" },
	{ "hash-storage-size", 0, "N", option_number, FIELD(count_slots),
	  "entries in the BPF map of counts (40960)", 1, TABLE_SLOTS_MAX },
	{ "stack-storage-size", 0, "N", option_number, FIELD(stack_slots),
	  "entries in the BPF map of known stacks (16384)", 1, TABLE_SLOTS_MAX },
	{ "buffer-size", 0, "KIB", option_number, FIELD(buffer_kib),
	  "the ring buffer for new stacks (8192; 16384 for a command)", 4, 1 << 20 },
	{ "ebpf", 0, NULL, refuse_ebpf },
	{ 0 },
};

/* BPF gives us the kernel's addresses, which the kernel hides from a caller without CAP_SYSLOG. */
static bool withhold_kernel_addresses(struct sampling *sampling, const struct outputs *outputs,
				      GError **error)
{
	static const char cause[] =
		"-A and --inline would show the kernel's addresses, which need CAP_SYSLOG\n";
	struct capabilities sets;

	capabilities_get(&sets);
	if (!privilege_is_confined() || sets.effective & CAPABILITY_BIT(CAP_SYSLOG) ||
	    sampling->user_only || !(outputs->report.view.addresses || sampling->source_lines))
		return true;
	if (sampling->kernel_only)
		return set_failure(error, "%sRun transect with sudo.", cause);
	g_message("%sKernel frames are left out, as with -U.", cause);
	sampling->user_only = true;
	return true;
}

bool sampling_check(struct sampling *sampling, const struct target_arguments *target,
		    const struct outputs *outputs, int64_t hertz, GError **error)
{
	g_autoptr(GArray) cpus = procfs_online_cpus();

	if (!options_exclude(sampling->hertz, "-F", sampling->count, "-c", error) ||
	    !options_exclude(sampling->user_only, "-U", sampling->kernel_only, "-K", error) ||
	    !options_exclude(sampling->kernel_only, "-K",
			     outputs->report.view.frames == VIEW_SCRIPT, "--frames script", error))
		return false;
	if (sampling->cpu >= 0 && !procfs_list_has(cpus, (int)sampling->cpu))
		return usage_error(error,
				   "CPU %" PRId64 " is not online\nlscpu lists those that are.",
				   sampling->cpu);
	if (hertz && sampling->count && sampling->count < PERIOD_MIN_NS)
		return usage_error(error,
				   "--count takes a whole number from %d, not '%" PRId64 "'\n"
				   "Without -e it is nanoseconds of CPU time.",
				   PERIOD_MIN_NS, sampling->count);
	if (hertz && !sampling->hertz && !sampling->count)
		sampling->hertz = target->command ? LAUNCHED_HERTZ : hertz;
	/* Start-up runs the most code whose unwind rows are not loaded yet. */
	if (!sampling->buffer_kib)
		sampling->buffer_kib = target->command ? LAUNCHED_BUFFER_KIB : DEFAULT_BUFFER_KIB;
	if (hertz)
		sampling->period_ns = sampling->count ?: (int64_t)NS_PER_SECOND / sampling->hertz;
	return withhold_kernel_addresses(sampling, outputs, error);
}

struct pipeline_options sampling_pipeline_options(const struct sampling *sampling,
						  const struct outputs *outputs)
{
	bool timed = outputs->traits & FORMAT_TIMED || !g_strcmp0(outputs->report.table, "samples");

	struct backend_config config = {
		.kind = sampling->backend,
		.cgroup_map = sampling->cgroup_map,
		.mount_namespace_map = sampling->mount_namespace_map,
		.cpu = (int)sampling->cpu,
		.include_idle = sampling->include_idle,

		.slice_ns = timed ? SLICE_NS : 0,
		.user_stacks = !sampling->kernel_only,
		.kernel_stacks = !sampling->user_only,
		.addresses = outputs->report.view.addresses || sampling->source_lines,

		.count_slots = sampling->count_slots,
		.stack_slots = sampling->stack_slots,
		.ring_bytes = 1U << g_bit_storage(sampling->buffer_kib * KIB - 1),
	};

	return (struct pipeline_options){
		.config = config,
		.source_lines = sampling->source_lines,
		.source_files = outputs->traits & FORMAT_SOURCE && !outputs->report.no_source,
	};
}
