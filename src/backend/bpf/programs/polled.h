// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Finds what the current task waits for in poll(). backend/polled.c does so for other tasks. */
#pragma once

#include <linux/poll.h>
#include <linux/stat.h>

#include "abi/threads.h"
#include "backend/bpf/programs/registers.h"

static __always_inline u32 polled_type_of(const struct fdtable *table, int descriptor)
{
	struct file *file = NULL;

	if ((u32)descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);

	u32 mode = BPF_CORE_READ(file, f_inode, i_mode);

	return S_ISSOCK(mode)	? POLLS_SOCKET
	       : S_ISFIFO(mode) ? POLLS_PIPE
	       : S_ISCHR(mode)	? POLLS_DEVICE
				: 0;
}

/* A set of enum polled_types, which is empty if the task is not in poll(). */
static __always_inline u32 polled_types_of_current(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 address, count;
	u32 types = 0;

	if (!registers_in_poll_call((const void *)bpf_task_pt_regs(task), &address, &count) ||
	    count > POLLED_DESCRIPTORS_MAX)
		return 0;

	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);

	for (u32 index = 0; index < POLLED_DESCRIPTORS_MAX && index < count; index++) {
		struct pollfd polled;

		if (bpf_probe_read_user(&polled, sizeof(polled),
					(const struct pollfd *)address + index))
			return 0;
		types |= polled_type_of(table, polled.fd);
	}
	return types;
}
