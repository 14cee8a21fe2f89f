/* The options of the alloc mode. */
#pragma once

#include "inject/shim_config.h"
#include "recording/heap.h"

struct alloc_options {
	/* `sample_bytes` is 0 for every allocation; `shim_path` is NULL for uprobes alone. */
	struct shim_options shim;
	enum heap_measure measure;
	int64_t live_blocks; /* the most blocks that are tracked until their free */
};
