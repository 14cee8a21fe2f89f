/* Takes the kernel's records of allocations and frees, in the order in which they happened. */
#pragma once

#include "capture/taps.h"
#include "heap/allocators.h"

struct bookkeeper;

/* All are borrowed; `taps` and `allocators` are NULL without BPF. Times count from `start_ns`. */
struct bookkeeper *bookkeeper_new(const struct heap_options *options, struct taps *taps,
				  const struct allocators *allocators, struct recording *recording,
				  uint64_t start_ns);
void bookkeeper_free(struct bookkeeper *bookkeeper);

tap_callback bookkeeper_take;

/* Makes a running process's resident memory count even before it allocates. */
image_callback bookkeeper_add_process;

/* Brings the recording up to date, and adds a point to its chart of memory. */
void bookkeeper_tick(struct bookkeeper *bookkeeper);

/* A struct record_header for each exit since the last call. The caller frees the array. */
GArray *bookkeeper_take_exits(struct bookkeeper *bookkeeper);

/* Completes the recording, or one period of it; and begins the next. */
void bookkeeper_finish(struct bookkeeper *bookkeeper, bool is_last);
void bookkeeper_renew(struct bookkeeper *bookkeeper, struct compaction *compaction);
