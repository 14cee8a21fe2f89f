// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The part of task_struct that differs between architectures. See kernel.h. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));
