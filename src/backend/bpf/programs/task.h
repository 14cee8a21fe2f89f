// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which tasks are in scope, and their ids as the user sees them: in our own PID namespace. */
#pragma once

#include "backend/bpf/programs/maps.h"

#define PID_NAMESPACE_LEVELS_MAX 33

/* 0 if the task is outside our namespace. */
static __always_inline u32 task_id_in_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	u32 levels = BPF_CORE_READ(pid, level) + 1;

	for (u64 level = 0; level < PID_NAMESPACE_LEVELS_MAX && level < levels; level++) {
		/* numbers[level], since CO-RE takes only constant indexes. */
		const struct pid *shifted =
			(const void *)pid + level * bpf_core_field_size(pid->numbers[0]);

		if (BPF_CORE_READ(shifted, numbers[0].ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(shifted, numbers[0].nr);
	}
	return 0;
}

/* Whether the current task is in a whole-machine or cgroup scope. False for SCOPE_PROCESSES. */
static __always_inline bool task_is_in_scope(void)
{
	return settings.scope == SCOPE_MACHINE ||
	       (settings.scope == SCOPE_CGROUP && bpf_current_task_under_cgroup(&cgroup, 0) == 1);
}

static __always_inline u32 task_tgid(struct task_struct *task)
{
	return settings.pid_namespace ? task_id_in_namespace(task->group_leader) : task->tgid;
}

static __always_inline u32 task_tid(struct task_struct *task)
{
	return settings.pid_namespace ? task_id_in_namespace(task) : task->pid;
}

/*
 * `is_current` says that `task` is the running task, whose cgroup id a helper returns. Pass a
 * constant: the CO-RE read of the id is then compiled out of most programs.
 */
static __always_inline bool task_passes_filters(struct task_struct *task, bool is_current)
{
	if (!task->pid && !settings.include_idle)
		return false;
	if (settings.only_threads && !map_at(&threads, task_tid(task)))
		return false;
	if (settings.only_cgroup_ids) {
		u64 id = is_current ? bpf_get_current_cgroup_id()
				    : BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);

		if (!bpf_map_lookup_elem(&cgroup_ids, &id))
			return false;
	}
	if (settings.only_mount_namespaces) {
		u64 id = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);

		if (!bpf_map_lookup_elem(&mount_namespaces, &id))
			return false;
	}
	return true;
}

/*
 * Whether `task`, the current task or a child that it is forking, is a target. Sets `state`, which
 * stays NULL for a target outside our PID namespace, or if the `processes` map is full.
 */
static __always_inline bool task_is_target(struct task_struct *task, u32 pid, bool is_current,
					   struct followed_process **state)
{
	*state = map_at(&processes, pid);
	if (*state ? (*state)->awaits_exec : settings.scope == SCOPE_PROCESSES)
		return false;
	if ((settings.scope != SCOPE_PROCESSES && !task_is_in_scope()) ||
	    !task_passes_filters(task, is_current))
		return false;
	if (!*state && pid) {
		struct followed_process fresh = { 0 };

		bpf_map_update_elem(&processes, &pid, &fresh, BPF_NOEXIST);
		*state = map_at(&processes, pid);
	}
	return true;
}
