/*
 * The set of live sampled blocks. It is lock-free, so any thread or signal handler can use it at
 * any time. The table grows as needed, and the last thread to leave a closed table unmaps it.
 */
#pragma once

#include "abi/types.h"

#define HEAP_FILTER_SLOTS (1U << 18)
#define HEAP_GRAIN_SHIFT 4

/* A counting filter of the sampled addresses. Nearby addresses share cache lines. */
extern u8 heap_filter[HEAP_FILTER_SLOTS];

static inline u8 *heap_filter_slot(const void *block)
{
	return &heap_filter[((u64)block >> HEAP_GRAIN_SHIFT) % HEAP_FILTER_SLOTS];
}

enum block_kind {
	BLOCK_NONE,
	BLOCK_PLAIN,
	BLOCK_OBJECT, /* an object that a GC may move */
};

/*
 * One thread at a time calls these two, alternately. In a forked child the table is closed, and
 * either call discards its contents. Opening fails if a thread stays in the old table for a second.
 */
bool samples_open(void);
void samples_close(void);

/* Returns false if the table is full or closed. */
bool samples_add(u64 address, enum block_kind kind);

enum block_kind samples_take(u64 address);

/* `visit` may add and take samples. */
void samples_visit_objects(void (*visit)(u64 address, void *context), void *context);
