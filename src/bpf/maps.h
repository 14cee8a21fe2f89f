// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The maps and settings that the BPF programs share. The host sets the sizes left out here. */
#pragma once

#include "abi/sampler.h"
#include "bpf/kernel.h"
#include "walk/walk.h"

/* Too large for a per-CPU map, so an ordinary array holds one for each CPU. */
struct scratch {
	struct walk walk;
	struct memory_record memory;
	/* For walk_keep_memory(). */
	u64 copy_next;
	u64 copy_end;
	u32 copy_pages_left;
	bool copy_failed;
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

/* Whom to sample. */
DEFINE_MAP(tasks, BPF_MAP_TYPE_HASH, u32, struct task_state, 0);
DEFINE_MAP(threads, BPF_MAP_TYPE_HASH, u32, u32, 0);
DEFINE_MAP(cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, u32, u32, 0);
DEFINE_MAP(cgroup_ids, BPF_MAP_TYPE_HASH, u64, u64, 0);
DEFINE_MAP(mount_namespaces, BPF_MAP_TYPE_HASH, u64, u32, 0);

/* How to walk them. */
DEFINE_MAP(spaces, BPF_MAP_TYPE_HASH, u32, struct space, BPF_F_NO_PREALLOC);
DEFINE_MAP(mapping_pages, BPF_MAP_TYPE_HASH, struct mapping_page_key, struct mapping_page,
	   BPF_F_NO_PREALLOC);
DEFINE_MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk_place, 0);
DEFINE_MAP(rules, BPF_MAP_TYPE_ARRAY, u32, struct rule, BPF_F_MMAPABLE);

/* What was seen. */
DEFINE_MAP(known_stacks, BPF_MAP_TYPE_ARRAY, u32, u64, BPF_F_MMAPABLE);
DEFINE_MAP(known_code, BPF_MAP_TYPE_ARRAY, u32, u64, BPF_F_MMAPABLE);
DEFINE_MAP(counts, BPF_MAP_TYPE_HASH, struct count_key, u64, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE_BYTES);
} ring SEC(".maps") __weak;

const volatile struct sampler_settings settings __weak = { 0 };

static __always_inline void *map_at(void *map, u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

static __always_inline void *map_for_cpu(void *map)
{
	return map_at(map, bpf_get_smp_processor_id());
}
