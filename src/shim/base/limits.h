/* Keeps the shim's memory to a small share of the process's RLIMIT_AS and RLIMIT_DATA. */
#pragma once

#include "abi/types.h"

/* Returns the soft limit, or RLIM_INFINITY if it cannot be read. */
u64 limits_get(int resource);

bool limits_allow_shm(u64 bytes);

/* Sets the budget of memory.h, from what the process has left under its limits. */
void limits_set_budget(u64 least_bytes);

/* Whether an RLIMIT_ constant is a limit on memory that the shim respects. */
bool limits_bounds_memory(int resource);
