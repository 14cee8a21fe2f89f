// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which tasks are in scope, and their ids as the user sees them: in our own PID namespace. */
#pragma once

#include "bpf/maps.h"

#define PID_NAMESPACE_LEVELS_MAX 33

/* 0 if the task is outside our namespace. */
static __always_inline u32 task_id_in_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	u32 levels = BPF_CORE_READ(pid, level) + 1;
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);

	for (u64 level = 0; level < PID_NAMESPACE_LEVELS_MAX && level < levels; level++) {
		const struct upid *id =
			(const void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

/* For the running task, when no list of processes is the target. */
static __always_inline bool task_is_in_scope(void)
{
	return settings.scope == SCOPE_MACHINE ||
	       (settings.scope == SCOPE_CGROUP && bpf_current_task_under_cgroup(&cgroup, 0) == 1);
}

static __always_inline u32 task_pid(struct task_struct *task)
{
	return settings.pid_namespace ? task_id_in_namespace(task->group_leader) : task->tgid;
}

static __always_inline u32 task_tid(struct task_struct *task)
{
	return settings.pid_namespace ? task_id_in_namespace(task) : task->pid;
}
