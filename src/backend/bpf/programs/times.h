// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A followed thread's entry in `thread_times`. Only events on its own run queue change it. */
#pragma once

#include "backend/bpf/programs/task.h"

static __always_inline struct thread_times *times_of(struct task_struct *task)
{
	u64 key = (u64)task;

	return bpf_map_lookup_elem(&thread_times, &key);
}

static __always_inline void times_enter(struct thread_times *times, u8 state, u64 now_ns)
{
	/* Two CPUs may read the clock in one order, and get here in the other. */
	if (now_ns > times->since_ns) {
		times->state_ns[times->state & 7] += now_ns - times->since_ns;
		times->since_ns = now_ns;
	}
	times->state = state;
}

static __always_inline void times_update_bytes(struct thread_times *times, struct task_struct *task)
{
	if (!bpf_core_field_exists(task->ioac.rchar))
		return;
	times->read_bytes = task->ioac.rchar;
	times->write_bytes = task->ioac.wchar;
}

static __always_inline void times_update_comm(struct thread_times *times, struct task_struct *task)
{
	bpf_probe_read_kernel(times->comm, sizeof(times->comm), task->comm);
}

/* Starts following a thread; its I/O bytes count from now unless `new`. NULL if the map is full. */
static __always_inline struct thread_times *times_begin(struct task_struct *task, u32 pid, u8 state,
							bool new)
{
	/* An entry is too large for the stack, so it is filled in place. */
	static const struct thread_times blank;
	u64 key = (u64)task, now_ns = bpf_ktime_get_ns();
	long status = bpf_map_update_elem(&thread_times, &key, &blank, BPF_NOEXIST);
	struct thread_times *times = times_of(task);

	if (!times && new)
		COUNT(threads_unfollowed, 1);
	if (!times || status)
		return times;
	times->start_ns = times->since_ns = times->wait.start_ns = now_ns;
	times->state = times->wait.state = state;
	times->switches = task->nvcsw + task->nivcsw;
	times->cpu_ns = task->se.sum_exec_runtime;
	times->pid = pid;
	times->tid = task_tid(task);
	times->stacks_wanted = settings.first_stacks;
	times_update_comm(times, task);
	times_update_bytes(times, task);
	times->read_base = new ? 0 : times->read_bytes;
	times->write_base = new ? 0 : times->write_bytes;
	/* Written last, since user space ignores an entry without an id. */
	*(volatile u64 *)&times->id = (now_ns << 20) + times->tid;
	return times;
}

static __always_inline void times_end(struct thread_times *times, struct task_struct *task,
				      u64 now_ns)
{
	u64 key = (u64)task, last_key = times->id << 1 | 1;

	times_update_bytes(times, task);
	times_enter(times, THREAD_ENDED, now_ns);
	if (bpf_map_update_elem(&thread_times, &last_key, times, BPF_ANY))
		COUNT(threads_unfollowed, 1);
	bpf_map_delete_elem(&thread_times, &key);
}

/* Maps the kernel's TASK_* state of a task that is off the CPU to an enum thread_state. */
static __always_inline u8 times_state_of(struct task_struct *task, u32 state)
{
	if (!state)
		return THREAD_RUNNABLE;
	/* Waits for a file system's journal do not set in_iowait, but are uninterruptible. */
	if (state == TASK_UNINTERRUPTIBLE || BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return THREAD_IO;
	return THREAD_SLEEPING;
}
