/*
 * Keeps the process table and the BPF maps in step. Perf's side-band records update the table, and
 * each process's mappings and runtimes go from there to the maps that the walkers read.
 */
#pragma once

#include "backend/backend.h"
#include "backend/bpf/attach/sideband.h"
#include "backend/bpf/load/loader.h"

struct process_sync;

/* All are borrowed. */
struct process_sync *process_sync_new(const struct backend_context *context,
				      struct bpf_loader *loader, struct sideband *sideband);
void process_sync_free(struct process_sync *sync);

/* Follows a process, running or launched, from now on. Returns false, with errno, if it cannot. */
bool process_sync_adopt(struct process_sync *sync, pid_t pid, bool awaits_exec);

/* Applies the side-band records so far, and writes what has changed to the maps. */
void process_sync_update(struct process_sync *sync);

/* The process of a BPF record, with the table updated to that time. Adopts it if it is unknown. */
struct process *process_sync_get(struct process_sync *sync, pid_t pid, u64 time_ns);

/* The same for a sample, which can also show a missed exec, or maps that are out of date. */
struct process *process_sync_get_sampled(struct process_sync *sync,
					 const struct sample_record *sample);

/* After a walk has met an unknown address. Returns whether /proc showed new mappings. */
bool process_sync_reread(struct process_sync *sync, struct process *process);

/*
 * With FEATURE_WAITS: the threads that may have run a script before the BPF programs knew their
 * interpreter, since the last call. The caller frees this set of ids. It is NULL if there are none.
 */
GHashTable *process_sync_take_early_threads(struct process_sync *sync);

/* Sweeps the table and the maps. All records and counts must be emitted between two sweeps. */
void process_sync_sweep(struct process_sync *sync);

unsigned int process_sync_count_running(const struct process_sync *sync);
