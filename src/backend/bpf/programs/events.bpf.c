// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counts stacks at a system call, a tracepoint, a uprobe or a USDT probe. */
#include "backend/bpf/programs/stack.h"

#include <bpf/usdt.bpf.h>

static __always_inline void add_to_histogram(u64 weight)
{
	u32 index = 0;

	for (u64 shift = 32; shift; shift /= 2)
		index += shift * (walk_opaque(-(weight >> (index + shift))) >> 63);

	struct weight_bucket *bucket = map_at(&weights, weight ? index + 1 : 0);

	if (bucket) {
		__sync_fetch_and_add(&bucket->count, 1);
		__sync_fetch_and_add(&bucket->sum, weight);
	}
}

/* `only_pid`: a uprobe attached to one process also fires in a child that shares its mm. */
static __always_inline void count_event(void *context, u64 argument, bool in_kernel, u32 only_pid)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = task_tgid(task);
	u64 weight = settings.weight;
	struct followed_process *state;

	if (!is_capturing || (only_pid && pid != only_pid) ||
	    !task_is_target(task, pid, true, &state))
		return;
	if (settings.weight_argument >= 0) {
		if (argument > WEIGHT_MAX) {
			COUNT(overweight, 1);
			return;
		}
		add_to_histogram(argument);
		weight = argument;
	} else if (settings.every > 1) {
		struct cpu_counters *counter = map_at(&counters, first_slot());

		if (!counter || ++counter->occurrences % settings.every)
			return;
	}
	if (weight)
		stack_capture(context, task, pid, state, weight, in_kernel);
}

SEC("tp_btf/sys_enter")
int on_system_call(u64 *arguments)
{
	u64 argument = 0;

	if (arguments[1] != settings.system_call)
		return 0;

	const struct pt_regs *saved = (const void *)arguments[0];

	/* A 32-bit program has different system call numbers. */
	if (!registers_are_64_bit(saved))
		return 0;
	if (settings.weight_argument >= 0)
		bpf_probe_read_kernel(
			&argument, sizeof(argument),
			(const char *)saved +
				registers_argument_offset(settings.weight_argument, true));
	count_event(arguments, argument, false, 0);
	return 0;
}

/* The verifier sees only the chosen case, so attaching fails only if that argument is missing. */
#define ARGUMENT_CASE(number)                                                                      \
	if (settings.weight_argument == (number))                                                  \
	argument = walk_opaque(arguments[number])

SEC("raw_tp")
int on_tracepoint(u64 *arguments)
{
	u64 argument = 0;

	ARGUMENT_CASE(0);
	ARGUMENT_CASE(1);
	ARGUMENT_CASE(2);
	ARGUMENT_CASE(3);
	ARGUMENT_CASE(4);
	ARGUMENT_CASE(5);
	count_event(arguments, argument, true, 0);
	return 0;
}

SEC("uprobe")
int on_function(struct pt_regs *context)
{
	u64 argument = 0;

	if (settings.weight_argument >= 0)
		bpf_probe_read_kernel(
			&argument, sizeof(argument),
			(const char *)context +
				registers_argument_offset(settings.weight_argument, false));
	count_event(context, argument, false, bpf_get_attach_cookie(context));
	return 0;
}

SEC("usdt")
int on_usdt_event(struct pt_regs *context)
{
	long argument = 0;

	/* An unreadable argument is counted as `overweight`. */
	if (settings.weight_argument >= 0 &&
	    bpf_usdt_arg(context, settings.weight_argument, &argument))
		argument = -1;
	count_event(context, argument, false, bpf_usdt_cookie(context));
	return 0;
}
