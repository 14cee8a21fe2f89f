// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Scheduler tracepoints that add up thread states and report long waits; and the task iterator. */
#include "backend/bpf/programs/awaited.h"
#include "backend/bpf/programs/stack.h"
#include "backend/bpf/programs/times.h"

#define FIRST_SLEEPS 8

static __always_inline bool should_report_wait(const struct thread_times *times, u64 end_ns)
{
	return times->stacks_wanted || end_ns - times->wait.start_ns >= min_wait_ns;
}

/* Reports the thread's latest wait, which ended at `since_ns`, when the thread began to run. */
__noinline int scheduler_report_wait(struct thread_times *times)
{
	if (!times)
		return 0;

	struct wait_record record = { { RECORD_WAIT, 0, times->pid, times->since_ns },
				      times->id,
				      times->tid,
				      .wait = times->wait };

	__builtin_memcpy(record.comm, times->comm, sizeof(record.comm));
	times->stacks_wanted -= !!times->stacks_wanted;
	if (!ring_send(&record, sizeof(record), false)) {
		COUNT(waits_dropped, 1);
		COUNT(waits_dropped_ns, times->since_ns - times->wait.start_ns);
	}
	return 0;
}

/* Whether the current task, which is about to sleep, is waiting for its interpreter's lock. */
__noinline int scheduler_awaits_lock(u32 pid, u32 tid)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *saved = (const void *)bpf_task_pt_regs(task);
	struct followed_process *state;

	if (!registers_in_futex_call(saved) || !(state = map_at(&processes, pid)))
		return false;

	struct scratch *scratch = stack_claim();

	if (!scratch)
		return false;

	struct walk *walk = &scratch->walk;

	stack_begin(walk, pid, tid, state->image_start_ns);

	bool awaits = stack_load_registers(walk, task, state) && walk->futex &&
		      stack_load_layout(walk, state) && walk_lock(walk) == LOCK_AWAITED;

	stack_release(scratch);
	return awaits;
}

/* Uses the lock state found when the wait began, since the waker may have erased the evidence. */
static __always_inline void describe_wait(void *context, struct thread_times *times)
{
	if (times->wait.state == THREAD_SLEEPING)
		times->wait.awaited = awaited_types_of_current();
	times->wait.stack = stack_describe(
		context, times->pid, PURPOSE_DESCRIBE,
		times->wait.state == THREAD_INTERPRETER_LOCK ? LOCK_AWAITED : LOCK_NONE);
}

static __always_inline struct thread_times *find_or_follow(struct task_struct *task)
{
	struct thread_times *times = times_of(task);
	struct followed_process *state;

	if (times || !task->pid || task->flags & PF_EXITING)
		return times;

	/* It may have joined the cgroup. */
	u32 pid = settings.scope == SCOPE_PROCESSES ? 0 : task_tgid(task);

	return pid && task_is_target(task, pid, false, &state)
		       ? times_begin(task, pid, THREAD_RUNNING, false)
		       : NULL;
}

/* Some kernels do not trace every switch, so this is also called when a thread is seen running. */
static __always_inline void switch_in(struct thread_times *times, u64 now_ns)
{
	if (!times || times->state == THREAD_RUNNING)
		return;
	times_enter(times, THREAD_RUNNING, now_ns);
	if (!should_report_wait(times, times->since_ns))
		times->short_ns += times->since_ns - times->wait.start_ns;
	else if (settings.walk_on_resume)
		times->resumed = true;
	else
		scheduler_report_wait(times);
}

/*
 * An interpreter that shuts down frees its other threads' frames before they wake, so a script
 * thread's last sleep must be walked as it begins. That is done if it is likely to be reported.
 */
static __always_inline bool should_walk_early(const struct thread_times *times,
					      const struct task_struct *task)
{
	const struct process_layout *layout = map_at(&layouts, times->pid);

	return layout && layout->runtime.id && task->pid != task->tgid &&
	       (task->nvcsw <= FIRST_SLEEPS || should_report_wait(times, times->since_ns));
}

static __always_inline void switch_out(void *context, struct task_struct *task, u32 state,
				       u64 now_ns)
{
	struct thread_times *times = find_or_follow(task);

	if (!times)
		return;
	switch_in(times, now_ns - (task->se.sum_exec_runtime - times->cpu_ns));
	times->cpu_ns = task->se.sum_exec_runtime;
	/* It has not passed sched_exit_tp since it was switched in. */
	if (times->resumed)
		scheduler_report_wait(times);
	times->resumed = false;
	/* In exec, comm changes before we learn whether the new program is followed. */
	if (!BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		times_update_comm(times, task);
	if (state == TASK_DEAD) {
		times_end(times, task, now_ns);
		return;
	}

	u8 next = times_state_of(task, state);

	if (next == THREAD_SLEEPING && scheduler_awaits_lock(times->pid, times->tid))
		next = THREAD_INTERPRETER_LOCK;

	bool walks = !settings.walk_on_resume ||
		     (next == THREAD_SLEEPING && should_walk_early(times, task));

	times_update_bytes(times, task);
	times_enter(times, next, now_ns);
	times->switches = task->nvcsw + task->nivcsw;
	times->wait = (struct wait){ .start_ns = times->since_ns, .state = next };
	if (walks)
		describe_wait(context, times);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *arguments)
{
	bool preempted = arguments[0] & 0xff;
	u64 now_ns = bpf_ktime_get_ns();

	if (!is_capturing)
		return 0;
	switch_in(times_of((struct task_struct *)arguments[2]), now_ns);
	switch_out(arguments, (struct task_struct *)arguments[1], preempted ? 0 : arguments[3],
		   now_ns);
	return 0;
}

/* The stack is still the one that the thread slept in, and the wait is now known to be long. */
SEC("tp_btf/sched_exit_tp")
int on_resume(u64 *arguments)
{
	struct thread_times *times = times_of(bpf_get_current_task_btf());

	if (times && is_capturing)
		switch_in(times, bpf_ktime_get_ns());
	if (!times || !times->resumed)
		return 0;
	if (!times->wait.stack)
		describe_wait(arguments, times);
	times->resumed = false;
	scheduler_report_wait(times);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *arguments)
{
	struct thread_times *times =
		is_capturing ? times_of((struct task_struct *)arguments[0]) : NULL;

	if (times && times->state > THREAD_RUNNABLE) {
		times_enter(times, THREAD_RUNNABLE, bpf_ktime_get_ns());
		times->wait.woken_ns = times->since_ns;
	}
	return 0;
}

/* Unlike sched_wakeup, this always runs on the waker's CPU. */
SEC("tp_btf/sched_waking")
int on_waking(u64 *arguments)
{
	struct thread_times *times =
		is_capturing ? times_of((struct task_struct *)arguments[0]) : NULL;

	if (!times || times->state <= THREAD_RUNNABLE ||
	    bpf_ktime_get_ns() - times->wait.start_ns < min_wait_ns)
		return 0;

	struct task_struct *waker = bpf_get_current_task_btf();
	const struct thread_times *followed = times_of(waker);
	/* With -L, a waker in the same process is not followed, but its stack can be walked. */
	u32 pid = followed ? followed->pid : task_tgid(waker) == times->pid ? times->pid : 0;

	times->wait.waker_process = pid;
	times->wait.waker_tid = task_tid(waker);
	bpf_get_current_comm(times->wait.waker_comm, sizeof(times->wait.waker_comm));
	times->wait.waker_stack = stack_describe(arguments, pid, PURPOSE_WAKER, LOCK_NONE);
	return 0;
}

/* Runs in the parent, after sched_process_fork and before the child first runs. */
SEC("tp_btf/sched_wakeup_new")
int on_new_thread(u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	u32 pid = task_tgid(task);
	struct followed_process *state;

	if (!is_capturing || !pid || !task_is_target(task, pid, false, &state))
		return 0;

	const struct thread_times *times = times_begin(task, pid, THREAD_RUNNABLE, true);
	const struct process_layout *layout = map_at(&layouts, pid);

	/* A wait may be walked only as it ends, when the thread is about to end too. */
	if (times && layout && layout->runtime.id) {
		struct thread_seen_record seen = { { RECORD_THREAD_SEEN, 0, pid, times->start_ns },
						   times->tid,
						   true };

		ring_send(&seen, sizeof(seen), true);
	}
	if (!times || !settings.first_stacks || task->pid == task->tgid)
		return 0;

	struct thread_record record = { { RECORD_THREAD, 0, pid, times->start_ns },
					times->id,
					times->tid };

	if (!bpf_probe_read_user(
		    record.window, sizeof(record.window),
		    (const void *)(registers_thread_pointer(task) + THREAD_WINDOW_OFFSET)))
		ring_send(&record, sizeof(record), false);
	return 0;
}

/* The task iterator: lists target threads for user space to unwind, and starts following them. */
SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->flags & PF_EXITING)
		return 0;

	u32 pid = task_tgid(task);
	struct followed_process *state = map_at(&processes, pid);
	struct scratch *scratch;

	if (!state || state->awaits_exec || !task_passes_filters(task, false) ||
	    !(scratch = stack_claim()))
		return 0;

	struct walk *walk = &scratch->walk;
	bool on_cpu = BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___running *)task, on_cpu);
	struct blocked_thread blocked = {
		.switches = task->nvcsw + task->nivcsw,
		.state = on_cpu ? THREAD_RUNNING : times_state_of(task, task->__state),
	};
	struct thread_times *times = settings.follow_threads && is_capturing
					     ? times_begin(task, pid, blocked.state, false)
					     : NULL;

	if (times) {
		times_update_bytes(times, task);
		blocked.thread = times->id;
	}
	stack_begin(walk, pid, task_tid(task), state->image_start_ns);
	bpf_probe_read_kernel(walk->sample.key.comm, COMM_BYTES, task->comm);
	walk->sample.uid = BPF_CORE_READ(task, cred, uid.val);
	walk->sample.gid = BPF_CORE_READ(task, cred, gid.val);
	if (settings.kernel_stacks && !on_cpu)
		stack_set_kernel_frames(walk,
					bpf_get_task_stack(task, walk->sample.words,
							   KERNEL_FRAMES_MAX * sizeof(u64), 0));
	if (settings.user_stacks && stack_load_registers(walk, task, state)) {
		blocked.thread_pointer = walk->thread_pointer;
		blocked.futex = walk->futex;
	}
	bpf_seq_write(context->meta->seq, &blocked, sizeof(blocked));
	bpf_seq_write(context->meta->seq, &walk->sample,
		      offsetof(struct sample_record, words) + KERNEL_FRAMES_MAX * sizeof(u64));
	stack_release(scratch);
	return 0;
}
