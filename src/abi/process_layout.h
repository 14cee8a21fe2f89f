/* A process's executable mappings and interpreters, as user space describes them to BPF. */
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

/* A mapping table is a process's sorted ranges, in pages. It is replaced, never modified. */
struct mapping_page {
	u64 count;
	struct code_range ranges[MAPPINGS_PER_PAGE];
};

#define JIT_CALLER_RANGES 2

/*
 * Code from an interpreter's JIT has neither CFI nor frame pointers, but only the interpreter calls
 * it. So its return address is the first stack word that points into the evaluation loop, or the
 * word at index `usual_word` if that points anywhere into the interpreter.
 */
struct jit_callers {
	struct span loops[JIT_CALLER_RANGES];
	struct span interpreter;
	u32 usual_word;
	u16 search_words;
	/*
	 * JIT code is normally hashed into the stack id as one function, since script frames say
	 * what it runs. Set this in the primary runtime to keep the addresses for a perf map.
	 */
	u16 has_other_jit;
};

#define RUNTIME_DATA_BYTES 136

/* The interpreter in a process, for the walker that `id` names. */
struct runtime_process {
	u64 id; /* enum runtime_id */
	/* Its layout and addresses, in the struct that runtime/NAME/abi.h defines. */
	_Alignas(u64) u8 data[RUNTIME_DATA_BYTES];
	struct jit_callers jit;
	/* The address of a u32 that is non-zero between start-up and shutdown; 0 if unknown. */
	u64 initialised;
};

#define RUNTIMES_PER_PROCESS 2
#define OTHER_RUNTIMES (RUNTIMES_PER_PROCESS - 1)

struct process_layout {
	/* When user space read the mappings. The entry is stale if the process has exec'd since. */
	u64 as_of_ns;
	u32 table;
	/*
	 * Part of every stack id. It changes when code is mapped over other code, or when
	 * `other_runtimes` change, so that old ids are not reused.
	 */
	u32 generation;
	struct runtime_process runtime; /* the primary one */
	/* The interpreters of other languages. An id of 0 ends the list. */
	struct runtime_process other_runtimes[OTHER_RUNTIMES];
};
ABI_SIZE(struct process_layout, 432);
