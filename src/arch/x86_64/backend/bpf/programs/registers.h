// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* All that the BPF programs know about x86-64's registers and calling conventions. */
#pragma once

#include <asm/unistd_64.h>
#include <linux/bpf_perf_event.h>
#include <linux/futex.h>

#include "backend/bpf/programs/kernel.h"
#include "walk/walk.h"

#define PRIVILEGE_MASK 3

static __always_inline u64 registers_thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

static __always_inline bool registers_in_kernel(const struct bpf_perf_event_data *context)
{
	return !(context->regs.cs & PRIVILEGE_MASK);
}

/* These two take a pointer to the kernel's pt_regs, and read only the field they need. */
static __always_inline bool registers_are_64_bit(const struct pt_regs *saved)
{
	u64 segment;

	return !bpf_probe_read_kernel(&segment, sizeof(segment), &saved->cs) &&
	       (u16)segment == CPU_USER_64_BIT_CS;
}

static __always_inline bool registers_in_futex_call(const struct pt_regs *saved)
{
	u64 call;

	return !bpf_probe_read_kernel(&call, sizeof(call), &saved->orig_rax) && call == __NR_futex;
}

/* The system call that a task is in, and its first two arguments. Returns false if unreadable. */
static __always_inline bool registers_read_call(const struct pt_regs *saved, u64 *call, u64 *first,
						u64 *second)
{
	return !bpf_probe_read_kernel(call, sizeof(*call), &saved->orig_rax) &&
	       !bpf_probe_read_kernel(first, sizeof(*first), &saved->rdi) &&
	       !bpf_probe_read_kernel(second, sizeof(*second), &saved->rsi);
}

/* For a uretprobe: what the stack pointer was as the function was entered. */
static __always_inline u64 registers_sp_at_entry(const struct pt_regs *context)
{
	return context->rsp - sizeof(u64);
}

static __always_inline u64 registers_futex(const struct pt_regs *saved)
{
	u32 operation = saved->rsi & FUTEX_CMD_MASK;

	if (saved->orig_rax != __NR_futex ||
	    (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET))
		return 0;
	return saved->rdi;
}

/* The offset in pt_regs of an argument of a function at its entry, or of a system call. */
static __always_inline u64 registers_argument_offset(u32 number, bool of_system_call)
{
	switch (number) {
	case 0:
		return offsetof(struct pt_regs, rdi);
	case 1:
		return offsetof(struct pt_regs, rsi);
	case 2:
		return offsetof(struct pt_regs, rdx);
	case 3:
		return of_system_call ? offsetof(struct pt_regs, r10)
				      : offsetof(struct pt_regs, rcx);
	case 4:
		return offsetof(struct pt_regs, r8);
	default:
		return offsetof(struct pt_regs, r9);
	}
}

/* Returns WALK_WHOLE if the cursor is set, and otherwise how the user stack ends. */
static __always_inline enum walk_end registers_load(struct walk *walk, struct task_struct *task)
{
	const struct pt_regs *saved = (const void *)walk->object;
	struct cursor *cursor = &walk->sample.cursor;
	u64 *registers = cursor->registers;

	if (bpf_probe_read_kernel(walk->object, sizeof(*saved), (void *)bpf_task_pt_regs(task)))
		return WALK_UNREADABLE;
	/* io_uring and vhost workers are threads of a process, but never run in user mode. */
	if (!saved->rip)
		return WALK_ABSENT;
	if ((u16)saved->cs != CPU_USER_64_BIT_CS)
		return WALK_NO_ROW;

	registers[CPU_AX] = saved->rax;
	registers[CPU_DX] = saved->rdx;
	registers[CPU_CX] = saved->rcx;
	registers[CPU_BX] = saved->rbx;
	registers[CPU_SI] = saved->rsi;
	registers[CPU_DI] = saved->rdi;
	registers[CPU_FP] = saved->rbp;
	registers[CPU_SP] = saved->rsp;
	registers[CPU_R8] = saved->r8;
	registers[CPU_R9] = saved->r9;
	registers[CPU_R10] = saved->r10;
	registers[CPU_R11] = saved->r11;
	registers[CPU_R12] = saved->r12;
	registers[CPU_R13] = saved->r13;
	registers[CPU_R14] = saved->r14;
	registers[CPU_R15] = saved->r15;
	cursor->pc = saved->rip;
	cursor->known = CPU_ALL_REGISTERS;
	/* The syscall instruction leaves its return address in rcx. */
	cursor->flags =
		(s64)saved->orig_rax >= 0 && saved->rcx == saved->rip ? CURSOR_IN_SYSCALL : 0;
	walk->futex = registers_futex(saved);
	walk->thread_pointer = registers_thread_pointer(task);
	return WALK_WHOLE;
}
