/* Turns heap records, in the order in which they happened, into blocks and a memory chart. */
#pragma once

#include "mode/alloc/allocators.h"

struct allocation_tracker;

/* All are borrowed. `allocators` is NULL without BPF. The pipeline must have started. */
struct allocation_tracker *allocation_tracker_new(const struct alloc_options *options,
						  struct pipeline *pipeline,
						  const struct allocators *allocators);
void allocation_tracker_free(struct allocation_tracker *tracker);

/* `stack` is the recording's id for the record's stack. */
void allocation_tracker_take(struct allocation_tracker *tracker, const struct heap_record *record,
			     uint32_t stack);

/* Brings the recording up to date, and adds a point to its chart of memory. */
void allocation_tracker_tick(struct allocation_tracker *tracker);

/* The first completes the recording, or one period of it. The second begins the next. */
void allocation_tracker_finish(struct allocation_tracker *tracker, bool is_last);
void allocation_tracker_begin_period(struct allocation_tracker *tracker,
				     struct compaction *compaction);
