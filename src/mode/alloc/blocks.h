/* What has been allocated, by whom, and what of it is still alive. */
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
	bool is_ending; /* what it frees now, it would never have freed */
	u64 rss_bytes; /* as last charted */

	/* Private. */
	struct map blocks; /* by address: 1 + the place of each */
	GTree *mappings; /* the same, by their start */
};

struct origin {
	const char *thread; /* one of the recording's strings */
	uint32_t stack;
	uint32_t halvings; /* of the rate at which it was sampled */
	struct operation operation;
};

struct blocks;

/* A sampled block stands for those that were passed over at `sample_bytes`. */
struct blocks *blocks_new(struct recording *recording, uint64_t sample_bytes, uint32_t limit);
void blocks_free(struct blocks *blocks);

/* Times count from the start. `address` is 0 for a block whose end will not be told. */
void blocks_allocate(struct blocks *blocks, struct heap_process *process,
		     const struct origin *origin, u64 address, u64 size, u64 time_ns);

/* Does nothing unless it knows a block there that is older than `before_ns`. */
void blocks_release(struct blocks *blocks, struct heap_process *process, u64 address,
		    u64 before_ns);
void blocks_move(struct heap_process *process, u64 from, u64 to);

void blocks_map(struct blocks *blocks, struct heap_process *process, const struct origin *origin,
		u64 address, u64 size, u64 time_ns);

/* Returns whether it knew any of that. */
bool blocks_unmap(struct blocks *blocks, struct heap_process *process, u64 address, u64 size);

/* What it has not freed stays live in the report, at the age that it had, but is no longer held. */
void blocks_end_process(struct blocks *blocks, struct heap_process *process, u64 time_ns);

/* Brings the recording's rows up to date, and notes which have grown. Returns the bytes that are
 * held. */
uint64_t blocks_tick(struct blocks *blocks, u64 time_ns);

/* The same for what is known only at the end, also of a period: ages and the peak. */
void blocks_finish(struct blocks *blocks, u64 time_ns);

/* Begins the next period with the blocks that are held. */
void blocks_renew(struct blocks *blocks, struct compaction *compaction, u64 time_ns);
