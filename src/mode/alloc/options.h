/* How to follow allocations. */
#pragma once

#include "inject/shim_options.h"
#include "recording/heap.h"

struct alloc_options {
	/* Its `sample_bytes` is 0 for every allocation, and its `shim_path` NULL for uprobes alone.
	 */
	struct shim_options shim;
	enum heap_measure measure;
	uint32_t live_blocks; /* the most that are followed to their free */
};
