/* The BPF programs and their maps: loading, attaching, and the parts we share memory with. */
#pragma once

#include "abi/unwind.h"
#include "capture/probe_settings.h"

#define PROBES_RULE_SLOTS (1U << 19)
#define PROBES_CHUNK_SLOTS (1U << 13)

struct probes {
	int tasks_fd;
	int spaces_fd;
	int mapping_pages_fd;
	int chunks_fd;
	int counts_fd;
	int weights_fd;
	int thread_times_fd;
	int disk_times_fd;
	int sampled_blocks_fd;
	int ring_fd;
	struct sampler_settings settings;
	struct rule *rules; /* PROBES_RULE_SLOTS of them */
	u64 *known_code;
	u64 *known_stacks;
	unsigned int slot_count;

	/* Private. */
	struct sampler_bpf *skeleton;
	const volatile struct cpu_counters *counters;
	int executable_fd;
};

/* Loads the programs, and starts to follow fork and exec. `cgroup_fd` may be -1. */
struct probes *probes_load(const struct capture_options *options, int cgroup_fd, GError **error);
void probes_free(struct probes *probes);

/* All but the timers act only between these two. Time slices count from `start_ns`. */
void probes_start(struct probes *probes, u64 start_ns);
void probes_stop(struct probes *probes);

void probes_set_thinning(struct probes *probes, u32 factor);
void probes_set_min_wait(struct probes *probes, u64 min_wait_ns);

/* For triggers.c and file_triggers.c to attach. The timer is a counter. */
struct bpf_program *probes_event_program(const struct probes *probes, enum event_kind kind);

/* For taps.c to attach. */
struct bpf_program *probes_tap_program(const struct probes *probes, bool is_watchpoint);
struct bpf_program *probes_heap_program(const struct probes *probes, bool is_return);
struct bpf_program *probes_empty_program(const struct probes *probes);

/*
 * A new set of the processes in which, since the last call, a thread other than the main one has
 * called exec. It has taken the main thread's id, so /proc does not show that the latter has gone.
 */
GHashTable *probes_take_thread_execs(const struct probes *probes);

/* A descriptor from which the targets' threads can be read: see struct parked_thread. */
int probes_list_threads(const struct probes *probes);

/* How often the kernel has skipped a program, because that was already running on the CPU. */
u64 probes_misses(const struct probes *probes);

/* Returns once every sample that was in hand at the call has been settled. */
void probes_wait_for_samples(const struct probes *probes);

/* Returns the new epoch. Counts from earlier ones will not change again. */
u32 probes_close_epoch(struct probes *probes);

/* The sum over all slots. */
struct cpu_counters probes_totals(const struct probes *probes);

/* Takes a key out of `known_code` or `known_stacks`, so that the kernel sends it again. */
void probes_forget(struct probes *probes, u64 *known, u64 key);
