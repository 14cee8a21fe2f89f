/*
 * Holds segments, so that their processes hear at once if we die, however that happens. Each has a
 * robust futex, owned by a thread of ours, which the kernel marks when that thread ends.
 */
#pragma once

#include "abi/shared_memory.h"

struct shm_registry;

struct shm_registry *shm_registry_new(void);
void shm_registry_free(struct shm_registry *registry);

/* Whether the file is a sealed segment. Any other could fault while we read it. */
bool shm_registry_is_sealed(int fd);

/* Shows a process that waits for shm_registry_take() that we are still running. */
void shm_registry_beat(struct shared_memory *shm);

/*
 * Maps a segment. Takes `fd`, which may be -1. Returns NULL if it is no sealed segment, or if there
 * are too many, which then stops it.
 */
struct shared_memory *shm_registry_take(struct shm_registry *registry, int fd, bool wants_signals);

/* Tells the process to stop. */
void shm_registry_release(struct shared_memory *shm);

/* Does that too, and unmaps it. */
void shm_registry_drop(struct shm_registry *registry, struct shared_memory *shm);
