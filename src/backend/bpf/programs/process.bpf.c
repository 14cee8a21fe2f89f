// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Updates the set of followed processes at fork and exec, before the task runs user code again. */
#include "backend/bpf/programs/times.h"

/* With settings.by_executable, the file's struct inode. User space keeps the file open. */
u64 executable_inode;

static __always_inline void follow(u32 pid, struct task_struct *task, u64 now_ns)
{
	struct followed_process state = { .image_start_ns = now_ns,
					  .mm = (u64)BPF_CORE_READ(task, mm) };

	if (bpf_map_update_elem(&processes, &pid, &state, BPF_ANY))
		COUNT(unfollowed, 1);
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];

	if (child->pid != child->tgid)
		return 0;

	u32 pid = task_tgid(child);
	u32 parent_pid = task_tgid((struct task_struct *)arguments[0]);
	const struct followed_process *parent = map_at(&processes, parent_pid);

	if (!pid)
		return 0;
	if (!parent || !settings.follow_children) {
		/* The pid may be a dead target's, reused. */
		bpf_map_delete_elem(&processes, &pid);
		bpf_map_delete_elem(&layouts, &pid);
		return 0;
	}

	const struct process_layout *inherited = map_at(&layouts, parent_pid);
	u64 now_ns = bpf_ktime_get_ns();

	follow(pid, child, now_ns);
	if (!inherited || inherited->as_of_ns < parent->image_start_ns ||
	    bpf_map_update_elem(&layouts, &pid, inherited, BPF_ANY))
		return 0;

	/* Edit it in the map: it is too large for the BPF stack, and the child has yet to run. */
	struct process_layout *layout = map_at(&layouts, pid);

	if (layout)
		layout->as_of_ns = now_ns;
	return 0;
}

/* The program is set-id or has file capabilities, or its user may not read it. */
static __always_inline bool is_privileged(struct linux_binprm *program)
{
	return BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ||
	       BPF_CORE_READ(program, interp_flags) & BINPRM_FLAGS_ENFORCE_NONDUMP;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	u32 pid = task_tgid(task);
	bool is_followed = map_at(&processes, pid);
	bool matches = settings.by_executable && executable_inode &&
		       (u64)BPF_CORE_READ(task, mm, exe_file, f_inode) == executable_inode;
	struct thread_times *times = settings.follow_threads ? times_of(task) : NULL;
	u64 now_ns = bpf_ktime_get_ns();
	bool is_barred = is_followed && settings.leave_privileged &&
			 is_privileged((struct linux_binprm *)arguments[2]);

	if (is_barred)
		COUNT(left_privileged, 1);
	if (is_barred || (is_followed && settings.leave_at_exec && !matches)) {
		bpf_map_delete_elem(&processes, &pid);
		if (times)
			times_end(times, task, now_ns);
		return 0;
	}
	if (!pid || !(is_followed || matches || task_is_in_scope()))
		return 0;
	follow(pid, task, now_ns);
	if ((int)arguments[1] != task->pid)
		bpf_map_update_elem(&thread_execs, &pid, &(u8){ 0 }, BPF_ANY);
	if (matches && !is_followed)
		ring_send(&(struct record_header){ RECORD_PROCESS, 0, pid, now_ns },
			  sizeof(struct record_header), true);
	if (!times && settings.follow_threads && is_capturing && task_passes_filters(task, true))
		times = times_begin(task, pid, THREAD_RUNNING, true);
	/* A thread that calls exec becomes the main one. */
	if (times) {
		times->tid = pid;
		times_update_comm(times, task);
	}
	return 0;
}

/* User space runs this on one of its own fds: stat()'s numbers are not always the kernel's. */
SEC("raw_tp")
int choose_executable(u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), files + arguments[0]);
	executable_inode = (u64)BPF_CORE_READ(file, f_inode);
	return executable_inode != 0;
}
