/* Loads the BPF programs, sizes their maps, and mmaps the maps that user space uses directly. */
#pragma once

#include "abi/unwind.h"
#include "backend/bpf/load/settings.h"

#define UNWIND_ROW_SLOTS (1U << 19)
#define UNWIND_CHUNK_SLOTS (1U << 13)

struct bpf_loader {
	int processes_fd;
	int layouts_fd;
	int mapping_pages_fd;
	int chunks_fd;
	int counts_fd;
	int weights_fd;
	int thread_times_fd;
	int disk_times_fd;
	int sampled_blocks_fd;
	int ring_fd;
	struct sampler_settings settings;
	struct unwind_row *rows; /* UNWIND_ROW_SLOTS of them */
	u64 *known_code;
	u64 *known_stacks;
	unsigned int slot_count;

	/* Private. */
	struct sampler_bpf *skeleton;
	const volatile struct cpu_counters *counters;
	int executable_fd;
};

/* Loads the programs, and starts to follow fork and exec. `cgroup_fd` may be -1. */
struct bpf_loader *bpf_loader_load(const struct backend_config *config, int cgroup_fd,
				   GError **error);
void bpf_loader_free(struct bpf_loader *loader);

/* All programs but the timer's act only between these two. Time slices count from `start_ns`. */
void bpf_loader_start(struct bpf_loader *loader, u64 start_ns);
void bpf_loader_stop(struct bpf_loader *loader);

void bpf_loader_set_rate_divisor(struct bpf_loader *loader, u32 divisor);
void bpf_loader_set_min_wait(struct bpf_loader *loader, u64 min_wait_ns);

/* For perf_events.c and event_uprobes.c to attach. The CPU timer is an EVENT_COUNTER. */
struct bpf_program *bpf_loader_event_program(const struct bpf_loader *loader, enum event_kind kind);

/* For probes.c to attach. */
struct bpf_program *bpf_loader_probe_program(const struct bpf_loader *loader, bool is_watchpoint);
struct bpf_program *bpf_loader_heap_program(const struct bpf_loader *loader, bool is_return);
struct bpf_program *bpf_loader_empty_program(const struct bpf_loader *loader);

/*
 * A new set of the processes in which, since the last call, a thread other than the main one has
 * called exec. It has taken the main thread's id, so /proc does not show that the latter has gone.
 */
GHashTable *bpf_loader_take_thread_execs(const struct bpf_loader *loader);

/* A descriptor from which the targets' threads can be read: see struct blocked_thread. */
int bpf_loader_list_threads(const struct bpf_loader *loader);

/* The sum of recursion_misses: runs skipped because the program was already running on the CPU. */
u64 bpf_loader_misses(const struct bpf_loader *loader);

/* Returns once the BPF programs have finished every sample that they had begun at the call. */
void bpf_loader_wait_for_samples(const struct bpf_loader *loader);

/* Returns the new epoch. Counts from earlier ones will not change again. */
u32 bpf_loader_close_epoch(struct bpf_loader *loader);

/* The sum over all slots. */
struct cpu_counters bpf_loader_totals(const struct bpf_loader *loader);

/* Removes a key from `known_code` or `known_stacks`, so that BPF sends it again. */
void bpf_loader_forget(struct bpf_loader *loader, u64 *known, u64 key);
