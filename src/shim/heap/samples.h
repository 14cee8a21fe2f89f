/*
 * The sampled blocks that are alive. Any thread, or signal handler, can call in at any time: there
 * is no lock. The table grows as needed, and the last thread to leave a closed table unmaps it.
 */
#pragma once

#include "abi/types.h"

#define HEAP_FILTER_SLOTS (1U << 18)
#define HEAP_GRAIN_SHIFT 4

/* How many of them have an address of each hash. Neighbours stay neighbours, for the cache's sake.
 */
extern u8 heap_filter[HEAP_FILTER_SLOTS];

static inline u8 *heap_filter_slot(const void *block)
{
	return &heap_filter[((u64)block >> HEAP_GRAIN_SHIFT) % HEAP_FILTER_SLOTS];
}

enum block_kind {
	BLOCK_NONE,
	BLOCK_PLAIN,
	BLOCK_OBJECT, /* which a collector may move */
};

/*
 * One thread at a time calls these two, in turn. In a forked child the table is closed, and either
 * drops what it had. Opening fails if a thread stays inside the old table for a second.
 */
bool samples_open(void);
void samples_close(void);

/* Returns false if there is no room. */
bool samples_add(u64 address, enum block_kind kind);

enum block_kind samples_take(u64 address);

/* `visit` may add and take samples. */
void samples_visit_objects(void (*visit)(u64 address, void *context), void *context);
