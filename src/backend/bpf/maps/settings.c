#include "backend/bpf/maps/settings.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/privilege.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU
/* A Python thread waits a few times before it reaches its target. */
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

struct sampler_settings bpf_loader_settings(const struct capture_options *options)
{
	const struct event *event = options->event;

	return (struct sampler_settings){
		.slice_ns = options->slice_ns,
		.pid_namespace = own_pid_namespace(),
		.known_slots = options->stack_slots,
		.ring_bytes = options->ring_bytes,
		.scope = options->pids	   ? SCOPE_PROCESSES
			 : options->cgroup ? SCOPE_CGROUP
					   : SCOPE_MACHINE,
		.weight = event				       ? event->every
			  : options->waits == WAITS_AS_SAMPLES ? (options->period_ns + 500) / 1000
							       : 1,
		.every = event && event->kind != EVENT_COUNTER ? event->every : 1,
		.slots_per_cpu = event || options->waits || options->dump ||
						 options->probe_events || options->heap
					 ? SLOTS_PER_CPU_MAX
					 : 1,
		.sample_bytes = options->sample_bytes,
		.weight_argument = event ? event->weight_argument : -1,
		.system_call = event ? event->number : 0,
		.at_function_entry = options->heap || (event && event->kind == EVENT_FUNCTION),
		.measure_cost = options->measure_cost,
		.by_executable = options->executable,
		.leave_at_exec = options->executable && !options->children,
		.leave_privileged = privilege_is_confined(),
		.follow_threads = options->waits,
		.walk_on_resume = options->waits && has_tracepoint("sched_exit_tp"),
		.tell_lock = options->dump,
		.first_stacks = options->waits == WAITS_IN_TIMELINE ? FIRST_STACKS : 0,
		.follow_children = options->children || options->executable,
		.only_threads = options->tids,
		.only_cgroup_ids = options->cgroup_map,
		.only_mount_namespaces = options->mount_namespace_map,
		.include_idle = options->include_idle,
		.user_stacks = options->user_stacks,
		.kernel_stacks = options->kernel_stacks,
		.exact_addresses = options->addresses,
	};
}
