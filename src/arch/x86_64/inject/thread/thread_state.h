/* What injection must know about a thread that depends on the CPU and its TLS ABI. */
#pragma once

#include <string.h>

#include "abi/types.h"
#include "base/process_memory.h"
#include "base/procfs.h"

/* Whether the CPU checks the thread's returns against a shadow stack (Intel CET). */
static inline bool thread_has_shadow_stack(pid_t tid)
{
	g_autofree char *features = procfs_status(tid, "x86_Thread_features");

	return features && strstr(features, "shstk");
}

/*
 * The address of libc's descriptor of the thread, or 0 if it has none. The descriptor lies at the
 * thread pointer (fs_base), and its first word points to itself.
 */
static inline u64 thread_descriptor_address(pid_t tid, u64 thread_pointer)
{
	u64 self;

	if (!memory_read(tid, &self, sizeof(self), thread_pointer))
		return 0;
	return self == thread_pointer ? self : 0;
}
