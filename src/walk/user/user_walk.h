/*
 * The walkers on the host: for walks that the kernel had no rules for, which this then loads, and
 * for threads that do not run.
 */
#pragma once

#include "abi/threads.h"
#include "backend/bpf/maps/unwind_row_map.h"
#include "process/table.h"

struct user_walk;

/* `store` is NULL without BPF. */
struct user_walk *user_walk_new(struct unwind_row_map *store);
void user_walk_free(struct user_walk *host);

/*
 * Continues a deferred sample over the memory that came with it. The result is valid until the
 * next call, and is still deferred if it reached an address that `image` does not map.
 */
const struct sample_record *user_walk_finish(struct user_walk *host,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory);

/* Walks the thread's own memory, which is right only if it does not run meanwhile. */
const struct sample_record *user_walk_blocked(struct user_walk *host,
					      const struct blocked_thread *blocked,
					      const struct sample_record *sample,
					      const struct subject *subject,
					      const struct image *image);

/* Returns false if no code is mapped at `address`. */
typedef bool row_finder(void *context, u64 address, struct unwind_row *row);

/* The native frames of a stopped thread, for a caller that has the process's files itself. */
const struct sample_record *user_walk_native(struct user_walk *host,
					     const struct sample_record *sample,
					     const struct runtime_process *process,
					     row_finder *find_row, void *context);

/* After user_walk_blocked(): the name of the class that the innermost script frame works on, if it
 * can tell. */
void user_walk_read_receiver(struct user_walk *host, char *name, size_t size);
