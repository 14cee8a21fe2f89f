/* What the host tells the kernel about one process's address space. */
#pragma once

#include "abi/types.h"

#define MAPPINGS_PER_PAGE 64
#define MAPPING_PAGES_MAX 64

/* An executable mapping. */
struct code_range {
	u64 start;
	u64 end;
	u64 bias; /* run-time address - ELF virtual address */
	u32 file; /* 0 without an ELF file behind it */
	u32 padding;
};

struct mapping_page_key {
	u32 table;
	u32 page;
};

/* A table is a process's ranges, sorted, in pages. It never changes: a new one replaces it. */
struct mapping_page {
	u64 count;
	struct code_range ranges[MAPPINGS_PER_PAGE];
};

#define JIT_CALLER_RANGES 2

/*
 * An interpreter's JIT leaves neither rules nor frame pointers, but only the interpreter calls its
 * code. So the return address is the first word of the stack that lies in the evaluation loop, or
 * the word in the usual place if that lies anywhere in the interpreter.
 */
struct jit_callers {
	struct span loops[JIT_CALLER_RANGES];
	struct span interpreter;
	u32 usual_word;
	u16 search_words;
	/*
	 * Generated code normally counts as one function in a stack's id, since script frames say
	 * what it runs. Set this in the primary runtime if a perf map names some, to keep its
	 * addresses.
	 */
	u16 has_other_jit;
};

#define RUNTIME_DATA_BYTES 136

/* The interpreter in a process, for the walker that `id` names. */
struct runtime_process {
	u64 id; /* enum runtime_id */
	/* Its layout and addresses, in a struct that only its own folder knows. */
	_Alignas(u64) u8 data[RUNTIME_DATA_BYTES];
	struct jit_callers jit;
	/* The address of a u32 that is not 0 from the interpreter's start-up to its shutdown; or 0.
	 */
	u64 initialised;
};

#define RUNTIMES_PER_PROCESS 2
#define OTHER_RUNTIMES (RUNTIMES_PER_PROCESS - 1)

struct space {
	/* When the host last looked. A space older than the process's last exec is void. */
	u64 as_of_ns;
	u32 table;
	/*
	 * Changes when code is mapped over other code, or `other_runtimes` change, so that old
	 * stack ids are not met again.
	 */
	u32 generation;
	struct runtime_process runtime; /* the primary one */
	/* Each of another language, up to the first whose id is 0. */
	struct runtime_process other_runtimes[OTHER_RUNTIMES];
};
ABI_SIZE(struct space, 432);
