/* Finds the allocators among each process's files, and probes them or the shim. */
#pragma once

#include "backend/bpf/attach/probe_events.h"
#include "backend/driver.h"
#include "mode/alloc/options.h"

struct allocators;

/* All are borrowed. */
struct allocators *allocators_new(const struct heap_options *options,
				  struct probe_events *probe_events, struct recording *recording);
void allocators_free(struct allocators *allocators);

/* For a held command: probes what it is going to load. */
bool allocators_foresee(struct allocators *allocators, GError **error);

/* Probes what is new in a process. Returns false, with errno, if the kernel refuses. */
bool allocators_follow(struct allocators *allocators, const struct image *image, bool is_late);

void allocators_explain(pid_t pid, GError **error);

/* Probes the shim in a process that has asked for it. False if its allocator itself is probed. */
bool allocators_take_on(struct allocators *allocators, const struct image *image);

/* The shim has said why it cannot start, so its silence is not counted again. */
void allocators_note_failure(struct allocators *allocators, const struct image *image);

/* Whether the shim counts its allocations, as it must without `allocators`. */
bool allocators_uses_shim(const struct allocators *allocators, pid_t pid);

/* For a process that has exited; then for those that the capture has forgotten too; then for all.
 */
void allocators_forget(struct allocators *allocators, pid_t pid);
void allocators_sweep(struct allocators *allocators, struct driver *capture);
void allocators_finish(struct allocators *allocators);
