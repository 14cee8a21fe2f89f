/* Finishes on the host the walks that the kernel had no rules for, and loads those rules. */
#pragma once

#include "capture/image.h"
#include "capture/rule_store.h"

struct host_walk;

struct host_walk *host_walk_new(struct rule_store *store);
void host_walk_free(struct host_walk *host);

/*
 * Continues a deferred sample over the memory that came with it. The result is valid until the
 * next call, and is still deferred if it reached an address that `image` does not map.
 */
const struct sample_record *host_walk_finish(struct host_walk *host,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory);
