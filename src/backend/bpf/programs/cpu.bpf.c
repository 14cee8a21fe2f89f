// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The perf_event program, for the CPU clock and other events: samples the current task. */
#include "backend/bpf/programs/stack.h"
#include "backend/bpf/programs/times.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* How many samples are skipped for each one taken, while the sample timer is slowed. */
u32 skipped_per_sample;

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = task_tgid(task);
	struct followed_process *state;

	if (!task_is_target(task, pid, true, &state))
		return 0;
	if (settings.follow_threads) {
		/* Otherwise a thread that is never switched out would not update its I/O bytes. */
		struct thread_times *times = times_of(task);

		if (times)
			times_update_bytes(times, task);
	}
	stack_capture(context, task, pid, state, settings.weight * (1 + skipped_per_sample),
		      registers_in_kernel(context));
	return 0;
}
