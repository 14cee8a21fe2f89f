/*
 * The walkers on the host: for walks that the kernel had no rules for, which this then loads, and
 * for threads that do not run.
 */
#pragma once

#include "abi/threads.h"
#include "capture/rule_store.h"
#include "capture/subjects.h"

struct host_walk;

/* `store` is NULL without BPF. */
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

/* Walks the thread's own memory, which is right only if it does not run meanwhile. */
const struct sample_record *host_walk_parked(struct host_walk *host,
					     const struct parked_thread *parked,
					     const struct sample_record *sample,
					     const struct subject *subject,
					     const struct image *image);

/* Returns false if no code is mapped at `address`. */
typedef bool rule_finder(void *context, u64 address, struct rule *rule);

/* The native frames of a stopped thread, for a caller that has the process's files itself. */
const struct sample_record *host_walk_native(struct host_walk *host,
					     const struct sample_record *sample,
					     const struct runtime_process *process,
					     rule_finder *find_rule, void *context);

/* After host_walk_parked(): the name of the class that the innermost script frame works on, if it
 * can tell. */
void host_walk_read_receiver(struct host_walk *host, char *name, size_t size);
