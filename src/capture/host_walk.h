/*
 * The walkers on the host: for walks that the kernel had no rules for, which this then loads, and
 * for threads that do not run.
 */
#pragma once

#include "abi/threads.h"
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

/* What stands in for the ring buffer when script frames are walked here. */
struct live_walk {
	GHashTable *known_codes;
	struct snapshot *kept; /* empty */
	void (*take_code)(void *context, const struct code_record *record,
			  const struct snapshot *memory);
	void *context;
};

/* Walks the thread's own memory, which is right only if it does not run meanwhile. */
const struct sample_record *host_walk_parked(struct host_walk *host,
					     const struct parked_thread *parked,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct live_walk *live);
