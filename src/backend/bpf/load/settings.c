#include "backend/bpf/load/settings.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/privilege.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU
/* An interpreter's new thread may wait a few times before it enters its own function. */
#define FIRST_STACKS 8

bool bpf_check_support(GError **error)
{
	const uint64_t needed = CAPABILITY_BIT(CAP_BPF) | CAPABILITY_BIT(CAP_PERFMON);
	struct capabilities sets;

	capabilities_get(&sets);
	if (!(sets.effective & CAPABILITY_BIT(CAP_SYS_ADMIN)) &&
	    (sets.effective & needed) != needed) {
		g_set_error(
			error, BPF_UNUSABLE, 0,
			"no privilege to load BPF programs\nRun transect with sudo, or as root.");
		return false;
	}
	if (access(BTF_PATH, R_OK) != 0) {
		g_set_error(
			error, BPF_UNUSABLE, 0,
			"this kernel has no BTF: " BTF_PATH " is missing\n"
			"Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and have /sys mounted.");
		return false;
	}
	return true;
}

static bool has_tracepoint(const char *name)
{
	return libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) > 0;
}

static u32 own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

struct sampler_settings bpf_loader_settings(const struct backend_config *config)
{
	const struct event *event = config->event;
	unsigned int features = config->features;

	return (struct sampler_settings){
		.slice_ns = config->slice_ns,
		.pid_namespace = own_pid_namespace(),
		.known_slots = config->stack_slots,
		.ring_bytes = config->ring_bytes,
		.scope = config->target.pids	 ? SCOPE_PROCESSES
			 : config->target.cgroup ? SCOPE_CGROUP
						 : SCOPE_MACHINE,
		.weight = event				   ? event->every
			  : config->weighs_in_microseconds ? (config->period_ns + 500) / 1000
							   : 1,
		.every = event && event->kind != EVENT_COUNTER ? event->every : 1,
		/* Only the timer's program is never interrupted by another of ours. */
		.slots_per_cpu = features & ~FEATURE_TIMER ? SLOTS_PER_CPU_MAX : 1,
		.sample_bytes = config->sample_bytes,
		.weight_argument = event ? event->weight_argument : -1,
		.system_call = event ? event->number : 0,
		.at_function_entry =
			features & FEATURE_HEAP || (event && event->kind == EVENT_FUNCTION),
		.measure_cost = config->measure_cost,
		.by_executable = config->target.executable,
		.leave_at_exec = config->target.executable && !config->target.children,
		.leave_privileged = privilege_is_confined(),
		.follow_threads = features & FEATURE_WAITS,
		.walk_on_resume = features & FEATURE_WAITS && has_tracepoint("sched_exit_tp"),
		.report_lock = features & FEATURE_DUMP,
		.first_stacks = features & FEATURE_TIMELINE ? FIRST_STACKS : 0,
		.follow_children = config->target.children || config->target.executable,
		.only_threads = config->target.tids,
		.only_cgroup_ids = config->cgroup_map,
		.only_mount_namespaces = config->mount_namespace_map,
		.include_idle = config->include_idle,
		.user_stacks = config->user_stacks,
		.kernel_stacks = config->kernel_stacks,
		.exact_addresses = config->addresses,
	};
}
