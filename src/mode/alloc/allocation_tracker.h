/* Takes the kernel's records of allocations and frees, in the order in which they happened. */
#pragma once

#include "backend/bpf/attach/probe_events.h"
#include "mode/alloc/allocators.h"

struct allocation_tracker;

/* All are borrowed; `probe_events` and `allocators` are NULL without BPF. Times count from
 * `start_ns`. */
struct allocation_tracker *allocation_tracker_new(const struct heap_options *options,
						  struct probe_events *probe_events,
						  const struct allocators *allocators,
						  struct recording *recording, uint64_t start_ns);
void allocation_tracker_free(struct allocation_tracker *tracker);

probe_callback allocation_tracker_take;

/* Makes a running process's resident memory count even before it allocates. */
image_callback allocation_tracker_add_process;

/* Brings the recording up to date, and adds a point to its chart of memory. */
void allocation_tracker_tick(struct allocation_tracker *tracker);

/* A struct record_header for each exit since the last call. The caller frees the array. */
GArray *allocation_tracker_take_exits(struct allocation_tracker *tracker);

/* Completes the recording, or one period of it; and begins the next. */
void allocation_tracker_finish(struct allocation_tracker *tracker, bool is_last);
void allocation_tracker_renew(struct allocation_tracker *tracker, struct compaction *compaction);
