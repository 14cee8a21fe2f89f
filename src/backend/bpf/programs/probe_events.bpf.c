// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends each hit of a USDT probe or a hardware watchpoint to user space. */
#include "abi/probe_events.h"
#include "backend/bpf/programs/stack.h"

#include <bpf/usdt.bpf.h>

/* Starts a probe_record in `scratch->memory`. Counts a loss and returns NULL if no slot is free. */
static __always_inline struct scratch *begin_record(u32 pid, u8 role, u64 stack)
{
	struct scratch *scratch = stack_claim();

	if (!scratch) {
		COUNT(probe_events_dropped, 1);
		return NULL;
	}

	struct probe_record *record = (void *)&scratch->memory;

	record->header = (struct record_header){ RECORD_PROBE, 0, pid, bpf_ktime_get_ns() };
	record->stack = stack;
	record->number = 0;
	record->tid = task_tid(bpf_get_current_task_btf());
	record->role = role;
	record->is_unreadable = false;
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	return scratch;
}

static __always_inline void send_record(struct scratch *scratch, u64 bytes)
{
	u64 size = walk_opaque(offsetof(struct probe_record, bytes) + bytes);

	if (size > sizeof(struct probe_record) || !ring_send(&scratch->memory, size, false))
		COUNT(probe_events_dropped, 1);
	stack_release(scratch);
}

/* The pid of the current process, or 0 if it is not a target. */
static __always_inline u32 target_pid(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed_process *state;
	u32 pid = task_tgid(task);

	return is_capturing && task_is_target(task, pid, true, &state) ? pid : 0;
}

static __always_inline u64 read_string(struct pt_regs *context, u32 argument,
				       struct probe_record *record, u64 offset)
{
	char *to = record->bytes + (walk_opaque(offset) & (PROBE_STRING_BYTES - 1));
	long address = 0, size = 1;

	*to = '\0';
	if (bpf_usdt_arg(context, argument, &address))
		size = -1;
	else if (address)
		size = bpf_probe_read_user_str(to, PROBE_STRING_BYTES - 1, (const void *)address);
	record->is_unreadable |= size < 1;
	return offset + (size < 1 ? 1 : size);
}

SEC("usdt")
int on_usdt(struct pt_regs *context)
{
	union probe_cookie cookie = { .word = bpf_usdt_cookie(context) };

	/* A probe attached to one process also fires in a child that shares its mm. */
	if (target_pid() != cookie.pid)
		return 0;

	u64 stack = cookie.takes_stack
			    ? stack_describe(context, cookie.pid, PURPOSE_DESCRIBE, LOCK_NONE)
			    : 0;
	struct scratch *scratch = begin_record(cookie.pid, cookie.role, stack);
	long number = 0;
	u64 bytes = 0;

	if (!scratch)
		return 0;

	struct probe_record *record = (void *)&scratch->memory;

	if (cookie.strings > 0)
		bytes = read_string(context, 0, record, bytes);
	if (cookie.strings > 1)
		bytes = read_string(context, 1, record, bytes);
	if (cookie.has_number && bpf_usdt_arg(context, cookie.strings, &number))
		record->is_unreadable = true;
	record->number = number;
	send_record(scratch, bytes);
	return 0;
}

SEC("perf_event")
int on_watchpoint(struct bpf_perf_event_data *context)
{
	u64 address = context->addr, far = 0;
	u32 pid = target_pid(), value = 0;

	if (!pid || bpf_probe_read_user(&value, sizeof(value), (const void *)address))
		return 0;

	u64 stack = value ? stack_describe(context, pid, PURPOSE_DESCRIBE, LOCK_NONE) : 0;
	struct scratch *scratch = begin_record(pid, PROBE_WATCHPOINT, stack);

	if (!scratch)
		return 0;

	struct probe_record *record = (void *)&scratch->memory;

	record->number = value;
	bpf_probe_read_user(record->bytes, PROBE_NEAR_BYTES,
			    (const void *)(address - PROBE_NEAR_BYTES));
	bpf_probe_read_user(&far, sizeof(far), (const void *)(address - sizeof(far)));
	bpf_probe_read_user(record->bytes + PROBE_NEAR_BYTES, PROBE_FAR_BYTES, (const void *)far);
	send_record(scratch, sizeof(record->bytes));
	return 0;
}
