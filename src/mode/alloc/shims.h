/* The processes in which the shim samples allocations, and their shared memory. */
#pragma once

#include "mode/alloc/allocators.h"

struct shims;

/* All are borrowed. `allocators` is NULL without BPF. */
struct shims *shims_new(const struct alloc_options *options, struct pipeline *pipeline,
			struct allocators *allocators, GError **error);
/* Makes every shim stop. */
void shims_free(struct shims *shims);

/* Readable when a shim is waiting for shims_accept(). */
int shims_fd(const struct shims *shims);
void shims_accept(struct shims *shims);

bool shims_inject(struct shims *shims, pid_t pid, GError **error);
/* Hooks the files that injected processes have loaded since, which takes another injection. */
void shims_hook_new_files(struct shims *shims);

/* Makes a process's shim stop, if it has one, and adds its losses to the recording. */
void shims_release(struct shims *shims, struct process *process);
void shims_take_losses(struct shims *shims);
/* Every shim, present or future, samples at 1 / 2^halvings of the rate. */
void shims_set_halvings(struct shims *shims, unsigned int halvings);
