/* Adopts the target's existing processes: adds them to the process table and the BPF maps. */
#pragma once

#include "backend/bpf/process_sync.h"

/* Fails if a process that was named cannot be inspected, or perf events cannot be opened. */
bool adoption_run(const struct target *target, struct sideband *sideband, struct process_sync *sync,
		  GError **error);
