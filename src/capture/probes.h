/* The BPF programs and their maps: loading, attaching, and the parts we share memory with. */
#pragma once

#include "abi/sampler.h"
#include "abi/unwind.h"
#include "capture/options.h"
#include "process/sideband.h"

#define PROBES_RULE_SLOTS (1U << 19)
#define PROBES_CHUNK_SLOTS (1U << 13)

struct probes {
	int tasks_fd;
	int spaces_fd;
	int mapping_pages_fd;
	int chunks_fd;
	int counts_fd;
	int ring_fd;
	struct rule *rules; /* PROBES_RULE_SLOTS of them */
	u64 *known_code;
	u64 *known_stacks;
	unsigned int cpu_count; /* of possible CPUs */

	/* Private. */
	struct sampler_bpf *skeleton;
	const volatile struct cpu_counters *counters;
	GArray *timers; /* their descriptors */
};

/* Fails, with the remedy, if this user or this kernel cannot run the programs. */
bool probes_check_support(GError **error);

/* Loads the programs, and starts to follow fork and exec. `cgroup_fd` may be -1. */
struct probes *probes_load(const struct capture_options *options, int cgroup_fd, GError **error);
void probes_free(struct probes *probes);

bool probes_open_timers(struct probes *probes, const struct capture_options *options,
			struct sideband *sideband, GError **error);

/* Starts the timers. Time slices count from `start_ns`. */
void probes_start(struct probes *probes, u64 start_ns);
void probes_stop(struct probes *probes);

/* Returns once every sample that was in hand at the call has been settled. */
void probes_wait_for_samples(const struct probes *probes);

/* Returns the new epoch. Counts from earlier ones will not change again. */
u32 probes_close_epoch(struct probes *probes);

/* The sum over all CPUs. */
struct cpu_counters probes_totals(const struct probes *probes);

/* Takes a key out of `known_code` or `known_stacks`, so that the kernel sends it again. */
void probes_forget(struct probes *probes, u64 *known, u64 key);
