// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends allocations, with their stacks, and frees, from uprobes on an allocator or on the shim. */
#include "backend/bpf/programs/stack.h"

#include <bpf/bpf_tracing.h>

#define PROTECTION_NONE 0
#define MAP_IS_ANONYMOUS 0x20
#define MAP_IS_FIXED 0x10
#define MAP_HAS_FAILED (~0ULL)
/* A call whose return was never seen is forgotten after this. */
#define CALL_MAX_NS 10000000000ULL
#define FREE_RECORD_BYTES offsetof(struct heap_record, stack)

static const struct heap_call no_heap_call;

static __always_inline void send_event(struct heap_record *record, u64 size)
{
	record->header.time_ns = bpf_ktime_get_ns();
	if (!ring_send(record, size, false))
		COUNT(probe_events_dropped, 1);
}

static __always_inline u8 phase_of(u32 pid)
{
	const struct process_layout *layout = map_at(&layouts, pid);
	const struct followed_process *state = map_at(&processes, pid);
	u32 initialised;

	if (!layout || !state || layout->as_of_ns < state->image_start_ns ||
	    !layout->runtime.initialised ||
	    bpf_probe_read_user(&initialised, sizeof(initialised),
				(const void *)layout->runtime.initialised))
		return HEAP_PHASE_UNKNOWN;
	return initialised ? HEAP_PHASE_RUNNING : HEAP_PHASE_OUTSIDE;
}

static __always_inline void capture_stack(struct heap_record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed_process *state = map_at(&processes, record->header.pid);
	struct scratch *scratch = stack_claim();

	record->stack = STACK_MISSED;
	record->tid = task_tid(task);
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	if (!scratch)
		return;
	stack_begin(&scratch->walk, record->header.pid, record->tid,
		    state ? state->image_start_ns : 0);
	scratch->walk.sample.purpose = PURPOSE_DESCRIBE;
	stack_take_user(&scratch->walk, task, state);

	walk_receiver(&scratch->walk);

	struct span name = scratch->walk.receiver;
	u64 size =
		walk_opaque(name.size < HEAP_RECEIVER_BYTES ? name.size + 1 : HEAP_RECEIVER_BYTES);

	if (name.address && size <= HEAP_RECEIVER_BYTES)
		bpf_probe_read_user_str(record->receiver, size, (const void *)name.address);
	emit_sample(&scratch->walk);
	record->stack = scratch->walk.sample.key.stack;
	stack_release(scratch);
}

/* The byte countdown is per CPU. It is memoryless, so sharing it between tasks adds no bias. */
static __always_inline bool is_sampled(u64 size)
{
	struct cpu_counters *counter = map_at(&counters, first_slot());

	if (!settings.sample_bytes || !counter)
		return true;

	u64 left = counter->bytes_to_sample
			   ?: heap_sample_distance(bpf_get_prandom_u32(), settings.sample_bytes);

	counter->bytes_to_sample = size < left ? left - size : 0;
	return size >= left;
}

/* Stops tracking a freed block. Returns whether its allocation was sent to user space. */
static __always_inline bool untrack_block(u32 pid, u64 address)
{
	struct heap_block_key key = { pid, address };

	return address && (!settings.sample_bytes || !bpf_map_delete_elem(&sampled_blocks, &key));
}

static __always_inline void track_block(struct heap_record *record)
{
	struct heap_block_key key = { record->header.pid, record->address };
	u8 nothing = 0;

	if (settings.sample_bytes &&
	    bpf_map_update_elem(&sampled_blocks, &key, &nothing, BPF_ANY)) {
		COUNT(blocks_unfollowed, 1);
		record->address = 0;
	}
}

/* Returns whether the event should be sent. */
static __always_inline bool read_arguments(struct pt_regs *context, struct heap_call *call)
{
	struct heap_record *record = &call->record;
	u64 first = PT_REGS_PARM1(context), second = PT_REGS_PARM2(context),
	    third = PT_REGS_PARM3(context), fourth = PT_REGS_PARM4(context),
	    fifth = PT_REGS_PARM5(context);

	record->event = HEAP_ALLOCATED;
	switch (call->role) {
	case HEAP_MALLOC:
	case HEAP_NEW:
		record->size = first;
		break;
	case HEAP_CALLOC:
		record->size = first * second;
		break;
	case HEAP_REALLOC_ARRAY:
		second *= third;
		call->role = HEAP_REALLOC;
		/* fallthrough */
	case HEAP_REALLOC:
		record->old_address = first;
		record->old_before_ns = record->header.time_ns;
		/* fallthrough */
	case HEAP_ALIGNED:
		record->size = second;
		break;
	case HEAP_POSIX_MEMALIGN:
		call->result_at = first;
		record->size = third;
		break;
	case HEAP_MMAP:
		*record = (struct heap_record){ record->header, .size = second,
						.event = HEAP_MAPPED };
		if (fourth & MAP_IS_ANONYMOUS && (u32)third != PROTECTION_NONE)
			return true;
		/* Any other MAP_FIXED mapping unmaps what was there. */
		record->event = HEAP_UNMAPPED;
		return fourth & MAP_IS_FIXED;
	case HEAP_MREMAP:
		*record = (struct heap_record){ record->header, 0,	    third,
						first,		{ second }, HEAP_REMAPPED };
		return true;
	case HEAP_MUNMAP:
		*record = (struct heap_record){ record->header, first, second,
						.event = HEAP_UNMAPPED };
		return true;
	case HEAP_FREE:
		*record = (struct heap_record){ record->header, first, .event = HEAP_FREED };
		return untrack_block(record->header.pid, first);
	case HEAP_SHIM:
		*record = (struct heap_record){ record->header, second,	   third,
						fourth,		{ fifth }, first };
		return true;
	default:
		record->event = HEAP_ENDING;
		return true;
	}
	return is_sampled(record->size);
}

/* The cookie is the enum heap_role << 32 | the pid that the uprobe is attached to. */
SEC("uprobe")
int on_heap_entry(struct pt_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 cookie = bpf_get_attach_cookie(context), thread = bpf_get_current_pid_tgid(),
	    now_ns = bpf_ktime_get_ns();
	struct heap_call *call = bpf_map_lookup_elem(&heap_calls, &thread);
	u32 pid = task_tgid(task), role = cookie >> 32;
	struct followed_process *state;

	/* A nested call or tail call within the allocator is part of the same allocation. */
	if (!is_capturing || pid != (u32)cookie ||
	    (call && PT_REGS_SP(context) <= call->sp &&
	     now_ns - call->record.header.time_ns < CALL_MAX_NS))
		return 0;

	/* With -L, a thread that is no target may still free a target's blocks. */
	bool is_target = task_is_target(task, pid, true, &state);

	if (!state || state->awaits_exec)
		return 0;
	/* The walkers use most of the BPF stack, so the record is built in the map. */
	if (!call && (bpf_map_update_elem(&heap_calls, &thread, &no_heap_call, BPF_ANY) ||
		      !(call = bpf_map_lookup_elem(&heap_calls, &thread)))) {
		COUNT(probe_events_dropped, 1);
		return 0;
	}
	__builtin_memset(call, 0, sizeof(*call));
	call->role = role;
	call->record.header = (struct record_header){ RECORD_HEAP, 0, pid, now_ns };
	call->is_wanted =
		read_arguments(context, call) && (is_target || !heap_has_stack(call->record.event));
	if (call->is_wanted || call->record.old_address)
		call->record.phase = phase_of(pid);
	if (call->is_wanted && heap_has_stack(call->record.event))
		capture_stack(&call->record);
	if (role < HEAP_NEW)
		call->sp = PT_REGS_SP(context);
	else if (call->is_wanted && heap_has_stack(call->record.event))
		send_event(&call->record, sizeof(call->record));
	else if (call->is_wanted)
		send_event(&call->record, FREE_RECORD_BYTES);
	return 0;
}

SEC("uretprobe")
int on_heap_return(struct pt_regs *context)
{
	u64 thread = bpf_get_current_pid_tgid(), result = PT_REGS_RC(context);
	struct heap_call *call = bpf_map_lookup_elem(&heap_calls, &thread);

	if (!call || registers_sp_at_entry(context) != call->sp)
		return 0;

	struct heap_record *record = &call->record;

	call->sp = 0;
	if (call->role == HEAP_POSIX_MEMALIGN &&
	    ((u32)result ||
	     bpf_probe_read_user(&result, sizeof(result), (const void *)call->result_at)))
		return 0;
	/* realloc() to size 0 frees the block and returns NULL. */
	if (result == MAP_HAS_FAILED || (!result && record->size))
		return 0;
	if (call->role == HEAP_REALLOC && !untrack_block(record->header.pid, record->old_address))
		record->old_address = 0;
	record->address = result;
	if (result && call->is_wanted) {
		if (record->event == HEAP_ALLOCATED)
			track_block(record);
		send_event(record,
			   heap_has_stack(record->event) ? sizeof(*record) : FREE_RECORD_BYTES);
	} else if (call->role == HEAP_REALLOC && record->old_address) {
		record->event = HEAP_FREED;
		record->address = 0;
		send_event(record, FREE_RECORD_BYTES);
	}
	return 0;
}

/* Attached to a live thread so that the kernel keeps the breakpoint. See uprobe_multi_sites. */
SEC("uprobe")
int keep_breakpoint(struct pt_regs *context)
{
	return 0;
}

/* Sends the exit in order with the frees, so the process's blocks stop counting toward the peak. */
SEC("tp_btf/sched_process_exit")
int on_heap_exit(u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct heap_record record = { { RECORD_HEAP, 0, task_tgid(task) }, .event = HEAP_EXITED };
	u64 thread = bpf_get_current_pid_tgid();

	if (!map_at(&processes, record.header.pid))
		return 0;
	bpf_map_delete_elem(&heap_calls, &thread);
	if (is_capturing && !BPF_CORE_READ(task, signal, live.counter))
		send_event(&record, FREE_RECORD_BYTES);
	return 0;
}
