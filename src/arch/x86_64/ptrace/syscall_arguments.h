/* Reads the system call arguments of a thread in a ptrace stop. */
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include "abi/types.h"

/* Returns 0 if the registers cannot be read. */
static inline u64 syscall_fourth_argument(pid_t tid)
{
	struct user_regs_struct registers;

	return ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 ? registers.r10 : 0;
}
