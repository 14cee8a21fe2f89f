// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Finds what the current task waits for. backend/awaited.c does so for other tasks. */
#pragma once

#include <linux/poll.h>
#include <linux/stat.h>

#include "abi/threads.h"
#include "backend/bpf/programs/registers.h"

static __always_inline u32 awaited_type_of(const struct fdtable *table, int descriptor)
{
	struct file *file = NULL;

	if ((u32)descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);

	u32 mode = BPF_CORE_READ(file, f_inode, i_mode);

	return S_ISSOCK(mode)	? AWAITS_SOCKET
	       : S_ISFIFO(mode) ? AWAITS_PIPE
	       : S_ISCHR(mode)	? AWAITS_DEVICE
				: 0;
}

static __always_inline u32 awaited_in_poll(struct task_struct *task, u64 address, u64 count)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	u32 types = 0;

	for (u32 index = 0; index < POLLED_DESCRIPTORS_MAX && index < count; index++) {
		struct pollfd polled;

		if (bpf_probe_read_user(&polled, sizeof(polled),
					(const struct pollfd *)address + index))
			return 0;
		types |= awaited_type_of(table, polled.fd);
	}
	return types;
}

static __always_inline u32 awaited_in_futex(u64 futex)
{
	u64 head[THREAD_HEAD_WORDS], address = futex - THREAD_TID_OFFSET;

	if (bpf_probe_read_user(head, sizeof(head), (const void *)address))
		return 0;
	return thread_head_is_at(head, address) ? AWAITS_THREAD : 0;
}

/* A set of enum awaited_types. */
static __always_inline u32 awaited_types_of_current(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 call, first, second;

	if (!registers_read_call((const void *)bpf_task_pt_regs(task), &call, &first, &second))
		return 0;
	if (call == __NR_futex)
		return second & FUTEX_PRIVATE_FLAG ? 0 : awaited_in_futex(first);
	if (call != __NR_poll && call != __NR_ppoll && call != __NR_restart_syscall)
		return 0;
	return second <= POLLED_DESCRIPTORS_MAX ? awaited_in_poll(task, first, second) : 0;
}
