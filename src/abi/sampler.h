/* The settings that user space gives the BPF programs, and the counters that they keep. */
#pragma once

#include "abi/types.h"

enum sampler_scope {
	SCOPE_MACHINE,
	SCOPE_PROCESSES, /* those in the `processes` map */
	SCOPE_CGROUP,
};

#define SLOTS_PER_CPU_MAX 4

/* Fixed before the programs are loaded, so that the verifier drops what is not used. */
struct sampler_settings {
	u64 slice_ns; /* 0: one slice for the whole capture */
	u64 ring_bytes;
	u32 pid_namespace; /* its inode; 0 for the initial namespace */
	u32 known_slots; /* the size of each of the `known_stacks` and `known_code` maps */
	u64 weight; /* of a sample, or of every `every`th event */
	u64 every;
	u64 sample_bytes; /* 0 for every allocation */
	u32 slots_per_cpu;
	s32 weight_argument; /* -1 for none */
	u32 system_call;
	u8 scope;
	bool follow_children;
	bool only_threads;
	bool only_cgroup_ids;
	bool only_mount_namespaces;
	bool include_idle;
	bool user_stacks;
	bool kernel_stacks;
	bool exact_addresses; /* hash native frames by address, not just by function */
	bool at_function_entry; /* every stack is taken at a function's first instruction */
	bool measure_cost;
	bool by_executable;
	bool leave_at_exec; /* stop following a process that execs another file */
	bool leave_privileged; /* or whose exec gains privileges or makes it non-dumpable */
	bool follow_threads;
	bool walk_on_resume; /* the kernel has sched_exit_tp, so only long waits need a walk */
	bool report_lock; /* record the lock_state of every sample, not just of waits */
	u8 first_stacks; /* see thread_times.stacks_wanted */
};

/* A value of the `processes` map. User space adds the first ones and removes the dead. */
struct followed_process {
	u64 image_start_ns;
	u64 mm; /* differs from task->mm during an exec; 0 until first seen */
	u32 awaits_exec; /* a launched command between our fork and its exec */
	u32 has_broken_lease; /* see walk/lease.h */
};

/* One for each slot, in cache lines of its own. */
struct cpu_counters {
	u64 entered; /* exceeds `finished` while a program is using the slot */
	u64 finished;
	/* These three are sums of sample weights. */
	u64 taken;
	u64 counted; /* added to the `counts` map, with no record sent */
	u64 dropped; /* `counts` and the ring buffer were both full, or no slot was free */
	u64 unfollowed; /* processes the `processes` map had no room for */
	u64 stale_lease_samples; /* samples that relied on a lease which was then found broken */
	u64 threads_unfollowed;
	u64 requests_unfollowed;
	u64 waits_dropped;
	u64 waits_dropped_ns;
	u64 overweight; /* events whose argument was beyond WEIGHT_MAX */
	u64 occurrences;
	u64 probe_events_dropped;
	u64 blocks_unfollowed;
	u64 bytes_to_sample; /* until the next sampled allocation; 0 until it is drawn */
	u64 spent_ns;
	u64 left_privileged; /* see settings.leave_privileged */
	u64 padding[6];
};
ABI_SIZE(struct cpu_counters, 192);

/* A larger weight is an address or negative, and would soon make sums inexact. */
#define WEIGHT_MAX (1ULL << 40)
/* Bucket 0 has the zeros, and bucket N the weights from 2^(N-1). */
#define WEIGHT_BUCKETS 42

struct weight_bucket {
	u64 count;
	u64 sum;
};

/*
 * `known_stacks` and `known_code` hold the keys already sent to user space. Each is a cache with
 * two candidate slots per key. An evicted key is simply sent again.
 */
static inline u32 known_slot(u64 key, u32 slots, bool second)
{
	return (u64)(u32)(second ? key : key >> 32) * slots >> 32;
}
