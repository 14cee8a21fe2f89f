/* How to follow allocations. */
#pragma once

#include "inject/shim_options.h"

struct heap_options {
	/* Its target, its `sample_bytes`, 0 for all, and its shim, if any. */
	struct shim_options shim;
	uint32_t live_blocks;
};
