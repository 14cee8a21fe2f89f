/* The allocation and free events that uprobes send to user space, and allocation sampling. */
#pragma once

#include "abi/sample.h"

/* Which allocator function a uprobe is on, and so what its arguments mean. */
enum heap_role {
	HEAP_MALLOC,
	HEAP_CALLOC,
	HEAP_REALLOC,
	HEAP_REALLOC_ARRAY,
	HEAP_ALIGNED,
	HEAP_POSIX_MEMALIGN,
	HEAP_MMAP,
	HEAP_MREMAP,
	/* These get no uretprobe. One on a function that throws would crash the program. */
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
	HEAP_MOVED, /* by a compacting GC */
	HEAP_ENDING, /* the interpreter has begun to shut down */
	HEAP_EXITED,
};

static inline bool heap_has_stack(u8 event)
{
	return event == HEAP_ALLOCATED || event == HEAP_MAPPED || event == HEAP_REMAPPED;
}

#define HEAP_SIGNAL_MARK 0x74727363

/*
 * Without BPF, the shim reports a heap event by raising SIGURG with tgkill, which nearly every
 * seccomp filter allows. It passes the address of this struct as a fourth argument.
 */
struct heap_signal {
	u64 arguments[5]; /* of SHIM_HEAP_EVENT */
	u64 mark; /* HEAP_SIGNAL_MARK while the signal is pending */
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
	u64 old_address; /* of the block or mapping that this replaces; or 0 */
	union {
		u64 old_before_ns; /* for realloc: the old block was allocated before this */
		u64 old_size; /* for mremap */
		u64 halvings; /* for a sample from the shim: see struct shared_memory */
	};
	u8 event;
	u8 phase;
	u16 padding;
	u32 tid;
	/* The record of a free is truncated here. */
	u64 stack;
	char comm[COMM_BYTES];
	char receiver[HEAP_RECEIVER_BYTES]; /* see walk_receiver() */
};

/* An allocator call, between its uprobe and its uretprobe. */
struct heap_call {
	struct heap_record record;
	u64 sp, result_at;
	u32 role;
	bool is_wanted;
};

struct heap_block_key {
	u64 pid, address;
};

/* The most live sampled blocks: per process with a shim, and in total for those without one. */
#define HEAP_SAMPLED_MAX (1U << 18)
#define HEAP_HALVINGS_LIMIT 8
#define HEAP_SAMPLE_BYTES_MAX (1U << 30)

/*
 * Draws the number of bytes until the next sample: exponential with this mean, and at least 1. So a
 * block of S bytes is sampled with probability 1 - exp(-S / mean), whatever came before it.
 */
static inline __attribute__((always_inline)) u64 heap_sample_distance(u32 random, u64 mean)
{
	const u64 fraction_bits = 24, ln_2 = 0xb17218;
	u64 mantissa = random | 1, logarithm = 0;

	/* Without branches, which the verifier would follow one by one. */
	for (u64 shift = 16; shift; shift /= 2) {
		u64 step = shift * (((mantissa >> (32 - shift)) - 1) >> 63);

		mantissa <<= step;
		logarithm += step << fraction_bits;
	}
	/* Compute the fraction of -log2(random / 2^32): each squaring gives one more bit. */
	logarithm += 1ULL << fraction_bits;
	for (u64 bit = fraction_bits; bit--;) {
		mantissa = mantissa * mantissa >> 31;

		u64 carry = mantissa >> 32;

		mantissa >>= carry;
		logarithm -= carry << bit;
	}
	return ((logarithm * ln_2 >> fraction_bits) * mean >> fraction_bits) + 1;
}
