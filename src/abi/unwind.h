/*
 * Unwind rows: the compact form of DWARF CFI that the native walker uses.
 *
 * A file's code is divided into chunks. A chunk's rows are sorted and cover every byte of it. They
 * are compiled from the file's CFI when a sample first needs them, and shared by all processes.
 */
#pragma once

#include "abi/types.h"

#define CHUNK_SHIFT 14
#define CHUNK_BYTES (1U << CHUNK_SHIFT)

/* CFA is the canonical frame address: the stack pointer just before the call. */
enum row_kind {
	ROW_NONE, /* the file has no CFI for this code: try the frame pointer */
	ROW_GENERATED, /* JIT code, with no file behind it */
	ROW_UNSUPPORTED, /* the CFI is more than a row can express */
	ROW_ROOT, /* the outermost frame of a thread */
	ROW_OFFSET, /* CFA = base + offset */
	ROW_DEREFERENCE, /* CFA = *(base + offset) + 8 * operand */
	ROW_PLT, /* CFA = base + offset, and 8 more from byte `operand` of each 16-byte stub */
	ROW_RETURN_REGISTER, /* as ROW_OFFSET, with the return address in register `operand` */
	ROW_SIGNAL, /* a signal trampoline: the interrupted registers are on the stack */
};

/* A slot is a saved register's offset from the CFA, in 8-byte words, or one of these. */
#define SLOT_UNCHANGED 127
#define SLOT_LOST (-128)

#define ROW_PLAIN_BYTES 64

struct unwind_row {
	/* The start of the function, or 0 where only the exact address identifies it. */
	u32 function;
	s32 offset;
	u16 start; /* the offset in the chunk from which this row applies */
	u8 kind;
	u8 base; /* enum cpu_register */
	u8 operand;
	bool slots_from_fp : 1; /* slots count from the frame pointer, as in a realigned frame */
	/* ROW_OFFSET from the stack pointer, with slots at most ROW_PLAIN_BYTES below the CFA. */
	bool plain : 1;
	u8 padding : 6;
	s8 fp_slot;
	s8 extra_slot;
};
ABI_SIZE(struct unwind_row, 16);

struct chunk_key {
	u32 file;
	u32 index; /* ELF virtual address >> CHUNK_SHIFT */
};

/* Where a chunk's rows are in the `rows` map. */
struct chunk_rows {
	u32 first;
	u32 count;
};
