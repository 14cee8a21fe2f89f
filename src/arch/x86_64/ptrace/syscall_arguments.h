/* The registers in which a stopped thread has passed arguments to a system call. */
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include "abi/types.h"

/* 0 if it cannot be read. */
static inline u64 call_fourth_argument(pid_t tid)
{
	struct user_regs_struct registers;

	return ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 ? registers.r10 : 0;
}
