/* Fixed-width types and small helpers that are the same in BPF and in user space. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define PAGE_BYTES 4096UL
#define COMM_BYTES 16

struct span {
	u64 address;
	u64 size;
};

/* A pointer to the `type` that an array of bytes holds, which must be large enough. */
#define STORED_AS(type, storage)                                                                   \
	({                                                                                         \
		_Static_assert(sizeof(type) <= sizeof(storage), #type " does not fit");            \
		(type *)(void *)(storage);                                                         \
	})

#define ABI_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type " changed size")
