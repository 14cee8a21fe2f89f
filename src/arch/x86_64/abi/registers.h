/* The x86-64 register file as the unwinder sees it, in DWARF's numbering. */
#pragma once

#include "abi/types.h"

enum cpu_register {
	CPU_AX,
	CPU_DX,
	CPU_CX,
	CPU_BX,
	CPU_SI,
	CPU_DI,
	CPU_FP,
	CPU_SP,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_R12,
	CPU_R13,
	CPU_R14,
	CPU_R15,
	CPU_REGISTERS,
	CPU_RETURN_ADDRESS = CPU_REGISTERS,
};

#define CPU_ALL_REGISTERS ((1U << CPU_REGISTERS) - 1)

/* The red zone below the stack pointer holds leaf functions' data and just-popped registers. */
#define CPU_RED_ZONE_BYTES 128
#define CPU_USER_64_BIT_CS 0x33

enum cursor_flags {
	/* `pc` follows a call, so the instruction that matters is the one before it. */
	CURSOR_RETURNED = 1 << 0,
	/* `pc` follows a system call instruction that has not returned yet. */
	CURSOR_IN_SYSCALL = 1 << 1,
	/* `pc` was found by a heuristic, without an unwind row. */
	CURSOR_GUESSED = 1 << 2,
	/* A uprobe stopped the thread at a function's first instruction. */
	CURSOR_AT_ENTRY = 1 << 3,
};

/* The state of a native walk. User space needs only this to continue a walk begun in BPF. */
struct cursor {
	u64 pc;
	u64 registers[CPU_REGISTERS];
	u32 known; /* a bit for each register whose value is valid in this frame */
	u32 flags;
};
ABI_SIZE(struct cursor, 144);
