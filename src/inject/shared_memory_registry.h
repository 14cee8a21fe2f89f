/*
 * Maps the shims' shared memory, so that each shim sees at once if transect dies, however it dies.
 * `owner` is a robust futex, held by a thread of transect's; the kernel marks it when that exits.
 */
#pragma once

#include "abi/shared_memory.h"

struct shm_registry;

struct shm_registry *shm_registry_new(void);
void shm_registry_free(struct shm_registry *registry);

/* Whether the file is a memfd of the right size that cannot shrink. Any other could SIGBUS. */
bool shm_registry_is_sealed(int fd);

/* Advances the heartbeat, to show a shim that awaits shm_registry_take() that transect runs. */
void shm_registry_heartbeat(struct shared_memory *shm);

/*
 * Maps shared memory, until shm_registry_drop(), and closes `memory`, which may be -1. Returns NULL
 * if the file is not sealed, or if the robust list is full, in which case the shim is released.
 */
struct shared_memory *shm_registry_take(struct shm_registry *registry, int memory,
					bool wants_signals);

/* Sets SHM_RELEASED, which makes the shim stop and remove its hooks. */
void shm_registry_release(struct shared_memory *shm);

/* Releases the shared memory, and unmaps it. */
void shm_registry_drop(struct shm_registry *registry, struct shared_memory *shm);
