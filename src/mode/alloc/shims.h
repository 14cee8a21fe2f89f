/* The processes whose shims sample for us. */
#pragma once

#include "backend/driver.h"
#include "mode/alloc/allocators.h"

struct shims;

/* All are borrowed. `allocators` is NULL without BPF. */
struct shims *shims_new(const struct heap_options *options, struct driver *capture,
			struct allocators *allocators, struct recording *recording, GError **error);

/* Tells all to stop. */
void shims_free(struct shims *shims);

/* Readable when one is waiting for shims_greet(). */
int shims_fd(const struct shims *shims);
void shims_greet(struct shims *shims);

bool shims_inject(struct shims *shims, pid_t pid, GError **error);

/* Hooks the files that injected processes have loaded since, which takes another injection. */
void shims_refresh(struct shims *shims);

void shims_forget(struct shims *shims, pid_t pid);
/* The same for all whose exit we have missed. */
void shims_sweep(struct shims *shims);

void shims_take_losses(struct shims *shims);
void shims_thin(struct shims *shims, unsigned int halvings);
