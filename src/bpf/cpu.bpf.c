// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The timer's handler: decides whether the running task is a target, and takes its stack. */
#include "bpf/emit.h"
#include "bpf/registers_x86_64.h"
#include "bpf/task.h"
#include "walk/common.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Written by the host. */
volatile u64 start_ns;
volatile u32 epoch;

static __always_inline bool passes_filters(struct task_struct *task)
{
	if (!task->pid && !settings.include_idle)
		return false;
	if (settings.scope != SCOPE_PROCESSES && !task_is_in_scope())
		return false;
	if (settings.only_threads && !map_at(&threads, task_tid(task)))
		return false;
	if (settings.only_cgroup_ids) {
		u64 id = bpf_get_current_cgroup_id();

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

static __always_inline void begin_sample(struct walk *walk, u32 pid, u32 tid, u64 born_ns)
{
	struct sample_record *sample = &walk->sample;
	u64 now_ns = bpf_ktime_get_ns();

	__builtin_memset(sample, 0, offsetof(struct sample_record, cursor));
	sample->header =
		(struct record_header){ RECORD_SAMPLE, bpf_get_smp_processor_id(), pid, now_ns };
	sample->key.pid = pid;
	sample->key.tid = tid;
	sample->key.slice = settings.slice_ns ? (now_ns - start_ns) / settings.slice_ns : 0;
	sample->key.epoch = epoch;
	bpf_get_current_comm(sample->key.comm, sizeof(sample->key.comm));
	sample->born_ns = born_ns;
	walk->salt = walk_mix(born_ns, pid);
	walk->hash = walk->salt;
	walk->incomplete = false;
	walk->exact_addresses = settings.exact_addresses;
}

__noinline int cpu_hash_kernel_stack(struct walk *walk)
{
	if (!walk)
		return 0;
	for (u64 index = 0; index < KERNEL_FRAMES_MAX && index < walk->sample.kernel_count; index++)
		walk->hash = walk_mix(walk->hash, walk->sample.words[index]);
	return 0;
}

static __always_inline void take_kernel_stack(struct walk *walk, void *context)
{
	struct sample_record *sample = &walk->sample;
	long bytes = bpf_get_stack(context, sample->words, KERNEL_FRAMES_MAX * sizeof(u64), 0);

	if (bytes <= 0) {
		sample->kernel_end = WALK_UNREADABLE;
		return;
	}
	sample->kernel_count = (u64)bytes / sizeof(u64);
	sample->kernel_end = sample->kernel_count < KERNEL_FRAMES_MAX ? WALK_WHOLE : WALK_TOO_DEEP;
	cpu_hash_kernel_stack(walk);
}

static __always_inline void take_user_stack(struct walk *walk, struct task_struct *task,
					    struct task_state *state)
{
	struct sample_record *sample = &walk->sample;
	struct mm_struct *mm = task->mm;
	u64 mm_id = walk_opaque((u64)BPF_CORE_READ(task, mm));

	if (!mm_id || task->flags & PF_KTHREAD)
		return;
	if (!state) {
		/* Outside our PID namespace, or one process too many. */
		sample->native_end = WALK_UNREADABLE;
		return;
	}
	if (!state->mm)
		state->mm = mm_id;
	/* In exec, the old program is gone and the new one has not begun. */
	if (state->mm != mm_id)
		return;
	sample->native_end = registers_load(walk, task);
	if (sample->native_end != WALK_WHOLE)
		return;
	walk->sample.stack_start = mm->start_stack;

	const struct space *space = map_at(&spaces, sample->key.pid);

	if (space && space->as_of_ns >= state->born_ns) {
		sample->table = space->table;
		walk->runtime = space->runtime;
		walk->hash = walk_mix(walk->hash, (u64)space->generation << 8 | space->runtime.id);
		walk->use_leases = !state->reuses_code;
		walk_script(walk);
		if (!walk->use_leases)
			state->reuses_code = true;
	}
	walk->cache_rules = sample->table;
	walk_native(walk);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = task_pid(task);
	struct task_state *state = map_at(&tasks, pid);

	if (state ? state->held : settings.scope == SCOPE_PROCESSES)
		return 0;
	if (!passes_filters(task))
		return 0;
	if (!state && pid) {
		struct task_state fresh = { 0 };

		bpf_map_update_elem(&tasks, &pid, &fresh, BPF_NOEXIST);
		state = map_at(&tasks, pid);
	}

	struct scratch *scratch = map_for_cpu(&scratches);
	struct cpu_counters *counter = map_for_cpu(&counters);

	if (!scratch || !counter)
		return 0;

	/* Atomic for its barrier: the host must see this before we read the epoch. */
	__sync_fetch_and_add(&counter->taken, 1);
	begin_sample(&scratch->walk, pid, task_tid(task), state ? state->born_ns : 0);
	if (settings.kernel_stacks && registers_in_kernel(context))
		take_kernel_stack(&scratch->walk, context);
	if (settings.user_stacks)
		take_user_stack(&scratch->walk, task, state);
	emit_sample(&scratch->walk);
	counter->doubtful = scratch->walk.doubtful;
	counter->finished++;
	return 0;
}
