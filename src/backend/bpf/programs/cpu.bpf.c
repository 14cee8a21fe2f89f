// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The handler of the timer, and of other perf events: samples the running task if it is a target.
 */
#include "backend/bpf/programs/stack.h"
#include "backend/bpf/programs/times.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Samples, for each that is taken, while the timer is slowed. */
u32 passed_over;

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = task_pid(task);
	struct task_state *state;

	if (!task_is_target(task, pid, &state))
		return 0;
	if (settings.follow_threads) {
		/* A thread that keeps its CPU would never tell of its bytes. */
		struct thread_times *times = times_of(task);

		if (times)
			times_note_bytes(times, task);
	}
	stack_count(context, task, pid, state, settings.weight * (1 + passed_over),
		    registers_in_kernel(context));
	return 0;
}
