/* Finds the allocators among each process's files, and attaches uprobes to them or to the shim. */
#pragma once

#include "mode/alloc/options.h"
#include "pipeline/pipeline.h"

struct allocators;

/* Both are borrowed. The pipeline's backend must have uprobes. */
struct allocators *allocators_new(const struct alloc_options *options, struct pipeline *pipeline);
void allocators_free(struct allocators *allocators);

/* For a held command: probes the allocators that it is going to load. */
bool allocators_probe_command(struct allocators *allocators, GError **error);

/* Probes what a process has mapped since. Returns false, with errno, if the kernel refuses. */
bool allocators_follow(struct allocators *allocators, struct process *process, bool is_late);
/* Sets the error for that errno. */
void allocators_set_error(pid_t pid, GError **error);

/* Probes a connected process's shim. Returns false if its allocator is probed instead. */
bool allocators_probe_shim(struct allocators *allocators, struct process *process);
/* For a shim that has reported a failure, so that a missing hello is not counted as well. */
void allocators_note_failure(struct allocators *allocators, struct process *process);
/* Whether the shim samples the process's allocations. Always true if `allocators` is NULL. */
bool allocators_uses_shim(const struct allocators *allocators, const struct process *process);

/* Detaches from a process that has exited, and counts it if its allocations were missed. */
void allocators_release(struct allocators *allocators, struct process *process);
/* Counts the same losses for the processes that are left. */
void allocators_finish(struct allocators *allocators);
