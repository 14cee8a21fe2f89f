/* Tracks the live heap blocks and mappings, and sums them by origin into the recording's rows. */
#pragma once

#include "abi/heap.h"
#include "counters/map.h"
#include "mode/alloc/allocation_site.h"
#include "recording/transform/period.h"

/* One program in one process. */
struct heap_process {
	pid_t pid;
	u64 start_ns;
	bool is_described; /* in the recording */
	bool has_run; /* its interpreter has been seen running */
	bool has_run_script; /* and seen allocating in a script */
	bool is_ending; /* its interpreter is shutting down, and what it frees now counts as live */
	u64 rss_bytes; /* as last charted */

	/* Private. */
	struct map blocks; /* address -> 1 + the block's index */
	GTree *mappings; /* the same for mappings, by start address */
};

struct origin {
	const char *thread, *script_name; /* the recording's strings; the second may be NULL */
	uint32_t stack;
	uint32_t halvings; /* how often the sampling rate had been halved */
	struct allocation_site site;
};

struct blocks;

/* With `sample_bytes`, each block also stands for those not sampled. It tracks `limit` blocks. */
struct blocks *blocks_new(struct recording *recording, uint64_t sample_bytes, uint32_t limit);
void blocks_free(struct blocks *blocks);

/* Times count from the start. `address` is 0 for a block whose free will not be reported. */
void blocks_allocate(struct blocks *blocks, struct heap_process *process,
		     const struct origin *origin, u64 address, u64 size, u64 time_ns);

/* Does nothing unless a block that is older than `before_ns` is tracked at the address. */
void blocks_release(struct blocks *blocks, struct heap_process *process, u64 address,
		    u64 before_ns);
void blocks_move(struct heap_process *process, u64 from, u64 to);

void blocks_map(struct blocks *blocks, struct heap_process *process, const struct origin *origin,
		u64 address, u64 size, u64 time_ns);

/* Returns whether any of the range was tracked. */
bool blocks_unmap(struct blocks *blocks, struct heap_process *process, u64 address, u64 size);

/* The process's blocks stay live in the report, at their present age, but are no longer held. */
void blocks_end_process(struct blocks *blocks, struct heap_process *process, u64 time_ns);

/* Updates the recording's rows, and notes which have grown. Returns the bytes held. */
uint64_t blocks_tick(struct blocks *blocks, u64 time_ns);

/* Also adds what is known only at the end of a capture or period: ages and the peak. */
void blocks_finish(struct blocks *blocks, u64 time_ns);

/* Begins the next period with the blocks that are held. */
void blocks_begin_period(struct blocks *blocks, struct compaction *compaction, u64 time_ns);
