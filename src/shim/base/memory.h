/*
 * The shim's implementation of counters/memory.h. It maps its own memory, so that all of it returns
 * to the kernel when tracing ends. Memory from malloc often stays in the process after free().
 */
#pragma once

#include "abi/types.h"
#include "counters/memory.h"

/* Allocations fail once `bytes` are mapped. */
void memory_set_budget(u64 bytes);
