/* The stack frame of a Go function on x86-64. */
#pragma once

#include "abi/registers.h"
#include "abi/unwind.h"

/* The unit in which .gopclntab gives lengths of code. */
#define GO_PC_QUANTUM_BYTES 1

/* The unwind row for where the stack pointer is `depth` bytes below the return address. */
static inline struct unwind_row go_frame_row(s64 depth)
{
	/* A frame of any size starts with the caller's frame pointer. */
	return (struct unwind_row){ .kind = ROW_OFFSET,
				    .base = CPU_SP,
				    .offset = (s32)(depth + sizeof(u64)),
				    .plain = true,
				    .fp_slot = (s8)(depth ? -2 : SLOT_UNCHANGED),
				    .extra_slot = SLOT_UNCHANGED };
}
