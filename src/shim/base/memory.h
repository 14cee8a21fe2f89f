/*
 * The shim's implementation of counters/memory.h. It maps its own memory, so that all of it returns
 * to the kernel when tracing ends. What malloc has once handed out often stays in the process.
 */
#pragma once

#include "abi/types.h"
#include "counters/memory.h"

/* Allocations fail once so much is mapped. */
void memory_set_budget(u64 bytes);
