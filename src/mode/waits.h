/* Shared by the off-CPU and timeline modes: finds the stack of each wait, and of its waker. */
#pragma once

#include "pipeline/pipeline.h"

/* `wait`'s times count from the start, and its `lifetime` is unset. `loss` is of its stacks. */
typedef void wait_callback(void *context, const struct wait_record *record,
			   struct thread_wait *wait, enum capture_loss loss);

struct waits {
	struct pipeline *pipeline;
	u64 short_ns; /* the time in waits that were left out; complete after the stop */

	/* Private. */
	wait_callback *callback;
	void *context;
	GHashTable *listed; /* thread id -> the stack of the wait that list_threads() found it in */
};

/* Asks the backend for waits of at least this length. */
void waits_configure(struct backend_config *config, u64 min_wait_ns, bool wakers);

void waits_init(struct waits *waits, struct pipeline *pipeline, wait_callback *callback,
		void *context);
/* `waits` may also be all zero. */
void waits_clear(struct waits *waits);

/* Call it for every event of on_record(). At the stop, it ends the waits in progress. */
void waits_take(struct waits *waits, const struct record_header *record);

/* The stack of a thread's last snapshot, or STACK_EMPTY. */
uint32_t waits_listed_stack(const struct waits *waits, u64 thread);

/* Converts a set of enum awaited_types. */
enum awaited waits_awaited(u32 types);

void waits_compact(struct waits *waits, struct compaction *compaction);
