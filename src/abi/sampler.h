/* How the host steers the BPF programs, and what they count. */
#pragma once

#include "abi/types.h"

enum sampler_scope {
	SCOPE_MACHINE,
	SCOPE_PROCESSES, /* those in the `tasks` map */
	SCOPE_CGROUP,
};

/* Fixed before the programs are loaded, so that the verifier drops what is not used. */
struct sampler_settings {
	u64 slice_ns; /* 0: one slice for the whole capture */
	u64 ring_bytes;
	u32 pid_namespace; /* its inode; 0 for the initial namespace */
	u32 known_slots; /* of the known stacks and the known code, each */
	u8 scope;
	bool follow_children;
	bool only_threads;
	bool only_cgroup_ids;
	bool only_mount_namespaces;
	bool include_idle;
	bool user_stacks;
	bool kernel_stacks;
	bool exact_addresses; /* tell stacks apart by address, not just by function */
};

/* A followed process, by pid. The kernel keeps these; the host adds the first and reaps the dead.
 */
struct task_state {
	u64 born_ns;
	u64 mm; /* tells that an exec is under way; 0 until first seen */
	u32 held; /* a launched command that is still our own fork */
	u32 reuses_code; /* it has broken a lease: see walk/lease.h */
};

/* One per CPU, a cache line apart. `taken` runs ahead of `finished` while a sample is in hand. */
struct cpu_counters {
	u64 taken;
	u64 finished;
	u64 counted; /* settled by a counter update */
	u64 dropped; /* neither table nor ring buffer had room */
	u64 unfollowed; /* processes the `tasks` map had no room for */
	u64 doubtful; /* samples that relied on a lease which was then found broken */
	u64 padding[2];
};
ABI_SIZE(struct cpu_counters, 64);

/*
 * The sets of stacks and code that the host has been sent are caches with two places for a key.
 * A key that is pushed out is only sent again.
 */
static inline u32 known_slot(u64 key, u32 slots, bool second)
{
	return (u64)(u32)(second ? key : key >> 32) * slots >> 32;
}
