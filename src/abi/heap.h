/* Allocations and frees, on their way from a probe to the host; and how they are sampled. */
#pragma once

#include "abi/sample.h"

/* What a probed function does, and so what its arguments are. */
enum heap_role {
	HEAP_MALLOC,
	HEAP_CALLOC,
	HEAP_REALLOC,
	HEAP_REALLOC_ARRAY,
	HEAP_ALIGNED,
	HEAP_POSIX_MEMALIGN,
	HEAP_MMAP,
	HEAP_MREMAP,
	/* These have no return probe. One on a function that throws would crash the program. */
	HEAP_NEW,
	HEAP_FREE,
	HEAP_MUNMAP,
	HEAP_SHIM, /* SHIM_HEAP_EVENT */
	HEAP_SHUTDOWN,
};

enum heap_event {
	HEAP_ALLOCATED,
	HEAP_FREED,
	HEAP_MAPPED,
	HEAP_UNMAPPED,
	HEAP_REMAPPED,
	HEAP_MOVED, /* by a collector */
	HEAP_ENDING, /* the interpreter has begun to shut down */
	HEAP_EXITED,
};

static inline bool heap_has_stack(u8 event)
{
	return event == HEAP_ALLOCATED || event == HEAP_MAPPED || event == HEAP_REMAPPED;
}

#define HEAP_SIGNAL_MARK 0x74727363

/*
 * Without BPF, the shim raises SIGURG with tgkill, which nearly every seccomp filter allows, and
 * gives the address of this as a fourth argument.
 */
struct heap_signal {
	u64 arguments[5]; /* of SHIM_HEAP_EVENT */
	u64 mark; /* HEAP_SIGNAL_MARK while the signal is on its way */
};

enum heap_phase {
	HEAP_PHASE_UNKNOWN,
	HEAP_PHASE_RUNNING,
	HEAP_PHASE_OUTSIDE, /* the interpreter is starting, or shutting down */
};

#define HEAP_RECEIVER_BYTES 96

struct heap_record {
	struct record_header header;
	u64 address; /* 0 if it is not known */
	u64 size;
	/* A block that this replaces, if it was allocated before that time; of a mapping, its size.
	 */
	u64 old_address, old_before_ns; /* of the shim's sample: 0, and the segment's `halvings` */
	u8 event;
	u8 phase;
	u16 padding;
	u32 tid;
	/* A free ends here. */
	u64 stack;
	char comm[COMM_BYTES];
	char receiver[HEAP_RECEIVER_BYTES]; /* the innermost frame's class, where no frame's name
					       has it */
};

/* A call that has yet to return. */
struct heap_call {
	struct heap_record record;
	u64 sp, result_at;
	u32 role;
	bool is_wanted;
};

struct heap_block_key {
	u64 pid, address;
};

/* Sampled blocks that are alive, in a process's shim or for all that have none. */
#define HEAP_SAMPLED_MAX (1U << 18)
#define HEAP_HALVINGS_LIMIT 8
#define HEAP_SAMPLE_BYTES_MAX (1U << 30)

/*
 * The bytes up to the next that is sampled: exponential, with this mean, and at least 1. So a block
 * of S bytes is sampled with probability 1 - exp(-S / mean), whatever came before it.
 */
static inline __attribute__((always_inline)) u64 heap_gap(u32 random, u64 mean)
{
	const u64 fraction_bits = 24, ln_2 = 0xb17218;
	u64 mantissa = random | 1, logarithm = 0;

	/* Without branches, which the verifier would follow one by one. */
	for (u64 shift = 16; shift; shift /= 2) {
		u64 step = shift * (((mantissa >> (32 - shift)) - 1) >> 63);

		mantissa <<= step;
		logarithm += step << fraction_bits;
	}
	/* That makes it -log2 of random / 2^32: each squaring gives one more bit. */
	logarithm += 1ULL << fraction_bits;
	for (u64 bit = fraction_bits; bit--;) {
		mantissa = mantissa * mantissa >> 31;

		u64 carry = mantissa >> 32;

		mantissa >>= carry;
		logarithm -= carry << bit;
	}
	return ((logarithm * ln_2 >> fraction_bits) * mean >> fraction_bits) + 1;
}
