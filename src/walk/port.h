/* The few primitives that differ between the BPF and user-space builds of the walkers. */
#pragma once

#include "walk/walk.h"

#define WALK_UNLIKELY(condition) __builtin_expect(!!(condition), false)
#define WALK_INLINE static inline __attribute__((always_inline))

/* What a loop step returns. */
enum {
	WALK_CONTINUE,
	WALK_STOP
};

#ifdef __bpf__

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* A BPF global function, which is verified on its own. Calls and bpf_loop() nest at most 8 deep. */
#define WALK_FUNCTION __attribute__((noinline))

WALK_INLINE bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

/* Hides what the compiler knows of a value, so that it keeps a check the verifier must see. */
WALK_INLINE u64 walk_opaque(u64 value)
{
	barrier_var(value);
	return value;
}

/* Defines `step`_loop(walk, limit), which calls `step` until it returns WALK_STOP. */
#define WALK_DEFINE_LOOP(step)                                                                     \
	static long step##_callback(u32 index, struct walk **walk)                                 \
	{                                                                                          \
		return step(*walk) == WALK_STOP ? 1 : 0;                                           \
	}                                                                                          \
	WALK_INLINE void step##_loop(struct walk *walk, u32 limit)                                 \
	{                                                                                          \
		bpf_loop(limit, step##_callback, &walk, 0);                                        \
	}

#else

#define WALK_FUNCTION static

WALK_INLINE u64 walk_opaque(u64 value)
{
	return value;
}

/* Reads the target's memory: all `size` bytes, or false. Supplied by whoever runs the walkers. */
bool walk_read(struct walk *walk, void *to, u32 size, u64 address);

#define WALK_DEFINE_LOOP(step)                                                                     \
	static void step##_loop(struct walk *walk, u32 limit)                                      \
	{                                                                                          \
		while (limit-- && step(walk) != WALK_STOP)                                         \
			;                                                                          \
	}

#endif

/* The word at any offset of an object, for which there must be WALK_OBJECT_BYTES + 8 of room. */
WALK_INLINE u64 walk_field(const u8 *object, u64 offset)
{
	const u8 *from = object + (offset & (WALK_OBJECT_BYTES - 1));
#ifdef __bpf__
	return *(const u64 *)from;
#else
	u64 word;

	__builtin_memcpy(&word, from, sizeof(word));
	return word;
#endif
}
