/*
 * The allocator for counters and maps. In transect itself that is malloc. The shim has its own
 * implementation, which stays out of the traced program's heap.
 */
#pragma once

#include <stddef.h>

/* Returns zeroed memory, or NULL. */
void *counters_allocate(size_t size);

/* `block` may be NULL. `size` is the one that it was allocated with. */
void counters_free(void *block, size_t size);
