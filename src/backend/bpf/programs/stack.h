// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Captures the current task's stack, for any event. All inline, since BPF limits call depth. */
#pragma once

#include "backend/bpf/programs/emit.h"
#include "backend/bpf/programs/registers.h"
#include "backend/bpf/programs/task.h"
#include "walk/common.h"

/* Claims a free scratch slot, since one BPF program can interrupt or preempt another on a CPU. */
static __always_inline struct scratch *stack_claim(void)
{
	for (u32 index = 0; index < SLOTS_PER_CPU_MAX && index < settings.slots_per_cpu; index++) {
		u32 slot = first_slot() + index;
		struct scratch *scratch = map_at(&scratches, slot);
		struct cpu_counters *counter = map_at(&counters, slot);

		if (!scratch || !counter)
			break;
		if (settings.slots_per_cpu > 1 && __sync_val_compare_and_swap(&scratch->busy, 0, 1))
			continue;
		/* Atomic for its barrier: user space must see this before we read the epoch. */
		__sync_fetch_and_add(&counter->entered, 1);
		scratch->walk.sample.header.slot = slot;
		return scratch;
	}
	return NULL;
}

static __always_inline void stack_release(struct scratch *scratch)
{
	struct cpu_counters *counter = map_at(&counters, scratch->walk.sample.header.slot);

	if (counter) {
		counter->stale_lease_samples = scratch->walk.stale_lease_samples;
		if (settings.measure_cost)
			counter->spent_ns +=
				bpf_ktime_get_ns() - scratch->walk.sample.header.time_ns;
		counter->finished++;
	}
	if (settings.slots_per_cpu > 1)
		*(volatile u64 *)&scratch->busy = 0;
}

static __always_inline void stack_begin(struct walk *walk, u32 pid, u32 tid, u64 image_start_ns)
{
	struct sample_record *sample = &walk->sample;
	u16 slot = sample->header.slot;
	u64 now_ns = bpf_ktime_get_ns();

	__builtin_memset(sample, 0, offsetof(struct sample_record, cursor));
	sample->header = (struct record_header){ RECORD_SAMPLE, slot, pid, now_ns };
	sample->key.pid = pid;
	sample->key.tid = tid;
	sample->key.slice = settings.slice_ns ? (now_ns - start_ns) / settings.slice_ns : 0;
	sample->key.epoch = epoch;
	bpf_get_current_comm(sample->key.comm, sizeof(sample->key.comm));
	sample->image_start_ns = image_start_ns;
	walk->salt = walk_mix(image_start_ns, pid);
	walk->hash = walk->salt;
	walk->incomplete = false;
	walk->exact_addresses = settings.exact_addresses;
}

/* `bytes` is the result of the bpf_get_stack() or bpf_get_task_stack() that filled `words`. */
static __always_inline void stack_set_kernel_frames(struct walk *walk, long bytes)
{
	struct sample_record *sample = &walk->sample;

	if (bytes <= 0) {
		sample->kernel_end = WALK_UNREADABLE;
		return;
	}
	sample->kernel_count = (u64)bytes / sizeof(u64);
	sample->kernel_end = sample->kernel_count < KERNEL_FRAMES_MAX ? WALK_WHOLE : WALK_TOO_DEEP;
	emit_hash_kernel_stack(walk);
}

static __always_inline void stack_take_kernel(struct walk *walk, void *context)
{
	stack_set_kernel_frames(walk, bpf_get_stack(context, walk->sample.words,
						    KERNEL_FRAMES_MAX * sizeof(u64), 0));
}

/* Returns whether there is a user stack to walk. If not, `native_end` says why. */
static __always_inline bool stack_load_registers(struct walk *walk, struct task_struct *task,
						 struct followed_process *state)
{
	struct sample_record *sample = &walk->sample;
	struct mm_struct *mm = task->mm;
	u64 mm_id = walk_opaque((u64)BPF_CORE_READ(task, mm));

	if (!mm_id || task->flags & PF_KTHREAD)
		return false;
	if (!state) {
		sample->native_end = WALK_UNREADABLE;
		return false;
	}
	if (!state->mm)
		state->mm = mm_id;
	/* In exec, the old program is gone and the new one has not begun. */
	if (state->mm != mm_id)
		return false;
	sample->native_end = registers_load(walk, task);
	sample->stack_start = mm->start_stack;
	return sample->native_end == WALK_WHOLE;
}

/* Returns false if user space has not described the process since its last exec. */
static __always_inline bool stack_load_layout(struct walk *walk,
					      const struct followed_process *state)
{
	const struct process_layout *layout = map_at(&layouts, walk->sample.key.pid);

	if (!layout || layout->as_of_ns < state->image_start_ns)
		return false;
	walk->sample.table = layout->table;
	/* The walkers do not read `initialised`. */
	__builtin_memcpy(&walk->runtime, &layout->runtime,
			 offsetof(struct runtime_process, initialised));
	walk->other_runtimes[0].id = layout->other_runtimes[0].id;
	/* Rare, and a call is fewer instructions to verify than another copy. */
	if (walk->other_runtimes[0].id)
		bpf_probe_read_kernel(walk->other_runtimes, sizeof(walk->other_runtimes),
				      layout->other_runtimes);
	walk->hash = walk_mix(walk->hash, (u64)layout->generation << 8 | layout->runtime.id);
	return true;
}

static __always_inline void stack_take_user(struct walk *walk, struct task_struct *task,
					    struct followed_process *state)
{
	if (!stack_load_registers(walk, task, state))
		return;
	if (settings.at_function_entry)
		walk->sample.cursor.flags = CURSOR_AT_ENTRY;
	if (stack_load_layout(walk, state)) {
		if (settings.report_lock) {
			walk->sample.lock = walk_lock(walk);
			walk->hash = walk_mix(walk->hash, walk->sample.held_lock);
		}
		walk->use_leases = !state->has_broken_lease;
		walk_script(walk);
		if (!walk->use_leases)
			state->has_broken_lease = true;
	}
	walk->cache_rows = walk->sample.table;
	walk_native(walk);
}

/* Counts the stack of the running task, which is a target. */
static __always_inline void stack_capture(void *context, struct task_struct *task, u32 pid,
					  struct followed_process *state, u64 weight,
					  bool in_kernel)
{
	struct scratch *scratch = stack_claim();

	COUNT(taken, weight);
	if (!scratch) {
		COUNT(dropped, weight);
		return;
	}
	stack_begin(&scratch->walk, pid, task_tid(task), state ? state->image_start_ns : 0);
	scratch->walk.sample.weight = weight;
	if (settings.kernel_stacks && in_kernel)
		stack_take_kernel(&scratch->walk, context);
	if (settings.user_stacks)
		stack_take_user(&scratch->walk, task, state);
	emit_sample(&scratch->walk);
	stack_release(scratch);
}

/* Returns an id for the running task's stack. With `pid` 0, nothing of its process is read. */
static __always_inline u64 stack_describe(void *context, u32 pid, enum sample_purpose purpose,
					  u8 lock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed_process *state = map_at(&processes, pid);
	struct scratch *scratch = stack_claim();

	if (!scratch)
		return STACK_MISSED;
	stack_begin(&scratch->walk, pid, task_tid(task), state ? state->image_start_ns : 0);
	scratch->walk.sample.purpose = purpose;
	scratch->walk.sample.lock = lock;
	/* Only kernel frames show whether the waker is an interrupt handler. */
	if (settings.kernel_stacks || purpose == PURPOSE_WAKER)
		stack_take_kernel(&scratch->walk, context);
	if (settings.user_stacks && (pid || purpose == PURPOSE_DESCRIBE))
		stack_take_user(&scratch->walk, task, state);
	emit_sample(&scratch->walk);

	u64 id = scratch->walk.sample.key.stack;

	stack_release(scratch);
	return id;
}
