// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The maps and settings that the BPF programs share. The loader sets the maps' real sizes. */
#pragma once

#include "abi/heap.h"
#include "abi/sampler.h"
#include "abi/threads.h"
#include "backend/bpf/programs/kernel.h"
#include "walk/walk.h"

/* Stacks have holes, so more pages are tried than are copied. */
#define COPY_TRIED_PAGES_MAX 2112
#define COPY_PAGES_MAX 256

/* See stack_copy.h. */
struct stack_copy {
	u64 digest;
	u64 last_fingerprint, last_digest;
	u32 first_mirror_page; /* of the range being copied */
	u32 changed_count;
	bool is_sending;
	struct stack_page_record page;
	u64 sent[STACK_MIRROR_PAGES][STACK_PAGE_BLOCKS]; /* digests of the blocks sent, or 0 */
};

/* Too large for a per-CPU map, so an ordinary array holds one for each slot. */
struct scratch {
	struct walk walk;
	struct memory_record memory;
	/* For walk_send_memory(), and for copying a stack. */
	u64 copy_next;
	u64 copy_end;
	u32 copy_pages_left;
	bool copy_failed;
	u64 busy;
	struct stack_copy stack;
};

/* Weak, so that the linker merges the definitions from each file. */
#define DEFINE_MAP(name, map_type, key_type, value_type, flags)                                    \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(map_flags, flags);                                                          \
		__uint(max_entries, 1);                                                            \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps") __weak

DEFINE_MAP(scratches, BPF_MAP_TYPE_ARRAY, u32, struct scratch, 0);
DEFINE_MAP(counters, BPF_MAP_TYPE_ARRAY, u32, struct cpu_counters, BPF_F_MMAPABLE);

/* Which tasks to sample. */
DEFINE_MAP(processes, BPF_MAP_TYPE_HASH, u32, struct followed_process, 0);
DEFINE_MAP(threads, BPF_MAP_TYPE_HASH, u32, u32, 0);
DEFINE_MAP(cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, u32, u32, 0);
DEFINE_MAP(cgroup_ids, BPF_MAP_TYPE_HASH, u64, u64, 0);
DEFINE_MAP(mount_namespaces, BPF_MAP_TYPE_HASH, u64, u32, 0);

/* How to unwind their stacks. */
DEFINE_MAP(layouts, BPF_MAP_TYPE_HASH, u32, struct process_layout, BPF_F_NO_PREALLOC);
DEFINE_MAP(mapping_pages, BPF_MAP_TYPE_HASH, struct mapping_page_key, struct mapping_page,
	   BPF_F_NO_PREALLOC);
DEFINE_MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk_rows, 0);
DEFINE_MAP(rows, BPF_MAP_TYPE_ARRAY, u32, struct unwind_row, BPF_F_MMAPABLE);

/* The results. */
DEFINE_MAP(known_stacks, BPF_MAP_TYPE_ARRAY, u32, u64, BPF_F_MMAPABLE);
DEFINE_MAP(known_code, BPF_MAP_TYPE_ARRAY, u32, u64, BPF_F_MMAPABLE);
DEFINE_MAP(counts, BPF_MAP_TYPE_HASH, struct count_key, u64, 0);
DEFINE_MAP(weights, BPF_MAP_TYPE_ARRAY, u32, struct weight_bucket, 0);

/* Keyed by task_struct address; after exit, by an odd number until user space has read it. */
DEFINE_MAP(thread_times, BPF_MAP_TYPE_HASH, u64, struct thread_times, 0);
/* The I/O state of each pid (see DISK_FLIGHT_BITS), and the pid of each bio in flight. */
DEFINE_MAP(disk_times, BPF_MAP_TYPE_HASH, u32, u64, 0);
DEFINE_MAP(disk_owners, BPF_MAP_TYPE_HASH, u64, u32, 0);

/* By thread: its latest call of an allocator. */
DEFINE_MAP(heap_calls, BPF_MAP_TYPE_LRU_HASH, u64, struct heap_call, 0);
DEFINE_MAP(sampled_blocks, BPF_MAP_TYPE_HASH, struct heap_block_key, u8, BPF_F_NO_PREALLOC);
/* The ids of processes in which a thread other than the main one has called exec. */
DEFINE_MAP(thread_execs, BPF_MAP_TYPE_HASH, u32, u8, BPF_F_NO_PREALLOC);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE_BYTES);
} ring SEC(".maps") __weak;

const volatile struct sampler_settings settings __weak = { 0 };

/* Written by user space. */
volatile u64 start_ns __weak;
volatile u64 min_wait_ns __weak;
volatile u32 epoch __weak;
volatile u32 is_capturing __weak;

static __always_inline void *map_at(void *map, u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

static __always_inline u32 first_slot(void)
{
	return bpf_get_smp_processor_id() * settings.slots_per_cpu;
}

/* Adds to one of this CPU's counters atomically, so the caller need not hold a slot. */
#define COUNT(field, amount)                                                                       \
	do {                                                                                       \
		struct cpu_counters *counters_here = map_at(&counters, first_slot());              \
                                                                                                   \
		if (counters_here)                                                                 \
			__sync_fetch_and_add(&counters_here->field, amount);                       \
	} while (0)

/* A wakeup costs more than a sample, so user space polls, unless the ring is a quarter full. */
static __always_inline bool ring_send(void *record, u64 size, bool urgent)
{
	bool wake = urgent ||
		    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size > settings.ring_bytes / 4;

	return !bpf_ringbuf_output(&ring, record, size,
				   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Sends a copy of the target's memory. The ring's last quarter is reserved for samples. */
static __always_inline bool ring_send_memory(void *record, u64 size)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size <= settings.ring_bytes / 4 * 3 &&
	       ring_send(record, size, false);
}
