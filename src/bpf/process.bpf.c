// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the set of followed processes right across fork and exec, before they run again. */
#include "bpf/task.h"

static __always_inline void follow(u32 pid, struct task_struct *task, u64 now_ns)
{
	struct task_state state = { .born_ns = now_ns, .mm = (u64)BPF_CORE_READ(task, mm) };

	if (bpf_map_update_elem(&tasks, &pid, &state, BPF_ANY)) {
		struct cpu_counters *counter = map_for_cpu(&counters);

		if (counter)
			__sync_fetch_and_add(&counter->unfollowed, 1);
	}
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];

	if (child->pid != child->tgid)
		return 0;

	u32 pid = task_pid(child);
	u32 parent_pid = task_pid((struct task_struct *)arguments[0]);
	const struct task_state *parent = map_at(&tasks, parent_pid);

	if (!pid)
		return 0;
	if (!parent || !settings.follow_children) {
		/* The id may have been a target's. */
		bpf_map_delete_elem(&tasks, &pid);
		bpf_map_delete_elem(&spaces, &pid);
		return 0;
	}

	const struct space *inherited = map_at(&spaces, parent_pid);
	u64 now_ns = bpf_ktime_get_ns();

	follow(pid, child, now_ns);
	if (inherited && inherited->as_of_ns >= parent->born_ns) {
		struct space space = *inherited;

		space.as_of_ns = now_ns;
		bpf_map_update_elem(&spaces, &pid, &space, BPF_ANY);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	u32 pid = task_pid(task);

	if (pid && (map_at(&tasks, pid) || task_is_in_scope()))
		follow(pid, task, bpf_ktime_get_ns());
	return 0;
}
