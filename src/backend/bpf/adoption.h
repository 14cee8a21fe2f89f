/* Begins to follow the target's processes that exist when a capture is set up. */
#pragma once

#include "backend/bpf/process_sync.h"

/* Fails if a process that was named cannot be inspected, or perf events cannot be opened. */
bool adoption_run(const struct target *target, struct sideband *sideband, struct process_sync *sync,
		  GError **error);
