/*
 * Runs the walkers in user space: to finish a walk for which the kernel lacked unwind rows, and on
 * threads that are blocked or stopped.
 */
#pragma once

#include "abi/threads.h"
#include "process/table.h"

struct user_walk;

struct user_walk_options {
	struct process_table *processes; /* gets the script functions that a walk meets */
	/* Called for each chunk of unwind rows that a walk uses. May be NULL. */
	void (*on_chunk)(void *context, u32 file, const struct chunk *chunk);
	void *context;
};

/* `options` is copied. It may be NULL for user_walk_native() alone. */
struct user_walk *user_walk_new(const struct user_walk_options *options);
void user_walk_free(struct user_walk *user);

/*
 * Continues a deferred sample over the memory that came with it. The result is valid until the
 * next call, and is still deferred if it reached an address that `image` does not map.
 */
const struct sample_record *user_walk_finish(struct user_walk *user,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory);

/* Walks the thread's own memory, which is right only if it does not run meanwhile. */
struct sample_record *user_walk_blocked(struct user_walk *user,
					const struct blocked_thread *blocked,
					const struct sample_record *sample, struct process *process,
					const struct image *image);

/* Returns false if no code is mapped at `address`. */
typedef bool row_finder(void *context, u64 address, struct unwind_row *row);

/* The native frames of a stopped thread, for a caller that has the process's files itself. */
const struct sample_record *user_walk_native(struct user_walk *user,
					     const struct sample_record *sample,
					     const struct runtime_process *process,
					     row_finder *find_row, void *context);

/* After user_walk_blocked(): the class of the innermost script frame's receiver, or "". */
void user_walk_read_receiver(struct user_walk *user, char *name, size_t size);
