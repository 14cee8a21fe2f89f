/*
 * State that the kernel zeroes in a forked child (MADV_WIPEONFORK), however the child was made. So
 * no lock is held by a thread that the child lacks.
 */
#pragma once

#include "abi/types.h"

struct fork_page {
	u32 memory_lock; /* memory.c */
	u32 slot_lock; /* redirect.c */
	u32 sample_users; /* heap/samples.c */
	u32 heap_lock; /* heap/connection.c, as is the next */
	bool heap_is_connected;
} __attribute__((aligned(PAGE_BYTES)));

extern struct fork_page fork_page;

/* Nothing in the page may be used unless this has returned true. */
bool fork_page_set_up(void);
