/*
 * Counts a thread's calls and lines, on a shadow stack: a copy of the traced frames of its stack.
 *
 * Events alone do not keep that copy right: tracing starts in the middle of calls, some frames come
 * and go without an event, and fibers and greenlets swap whole stacks. So each event identifies its
 * frame by a token, and when that is not the top one, counters_resync() reads the real stack.
 */
#pragma once

#include "counters/counters.h"

/* Set in the token of a call that has no frame of its own. The rest is its caller's token. */
#define TOKEN_FRAMELESS 1ULL

struct counters_call {
	u64 token;
	u64 start_ns;
	u64 paused_ns; /* the shadow stack's `paused_ns` at the start */
	u32 node, symbol;
	u32 total_row, line; /* the rows whose stopwatch this call started, or 0 */
	u32 row; /* in `shm->calls`, or 0. The next call at this depth reuses it */
	bool counted; /* its entry was seen */
};

/* The shadow stack of a thread, or of one of its fibers. */
struct shadow_stack {
	struct counters_call *calls;
	u32 depth, capacity;
	u32 rows_held; /* how many of `calls` have been given a row */
	u64 key;
	u64 paused_ns; /* total time for which other fibers ran */
	u64 suspended_ns; /* when it was last switched out */
	u32 number; /* distinguishes it from the thread's other fibers */
};

struct counters_thread {
	struct counters *counters;
	u32 tid;
	/* Caches for the runtime's own use. */
	struct map symbol_cache, site_cache;
	u64 cache_epoch;

	/* Private. */
	struct shadow_stack shadow_stack; /* of the running fiber */
	struct shm_thread *row;
	u32 root, shadow_stacks_begun;
	u32 free_row; /* the head of a free list in `shm->calls` */
	struct map nodes, totals, lines, suspended;
	struct counters_frame *frames;
	u32 frame_capacity;
	struct counters_thread *next_spare;
};

/* The thread that was begun under this key, which is not 0; or NULL. */
struct counters_thread *counters_find_thread(struct counters *counters, u64 key);

/* `counters` owns the result. Returns NULL if the thread is not traced, or does not fit. */
struct counters_thread *counters_begin_thread(struct counters *counters, u64 key, u32 tid,
					      const char *name);
void counters_end_thread(struct counters *counters, u64 key, u64 now_ns);

/* The top call's token, or 0 for an empty stack. */
static inline u64 counters_top(const struct counters_thread *thread)
{
	return thread->shadow_stack.depth
		       ? thread->shadow_stack.calls[thread->shadow_stack.depth - 1].token
		       : 0;
}

static inline bool counters_is_in(const struct counters_thread *thread, u64 token)
{
	return (counters_top(thread) & ~TOKEN_FRAMELESS) == token;
}

/* Whether the real stack has been read once, and no fiber of the thread is in a traced call. */
static inline bool counters_is_idle(const struct counters_thread *thread)
{
	return thread->shadow_stack.key && !thread->shadow_stack.depth && !thread->suspended.count;
}

/* `counted` is false for a call that was already under way. */
void counters_enter(struct counters_thread *thread, u32 symbol, u64 token, bool counted,
		    u64 now_ns);

/* Ends the call on top, of which there must be one. */
void counters_pop(struct counters_thread *thread, u64 now_ns);

/* Ends all calls above the innermost with this token. Without one, only returns false. */
bool counters_return_to(struct counters_thread *thread, u64 token, u64 now_ns);

/* The same, and then ends that call too. */
void counters_leave(struct counters_thread *thread, u64 token, u64 now_ns);

/* The call on top, of which there must be one, begins a line in the file of `function`. */
void counters_line(struct counters_thread *thread, u32 function, u32 line, u64 now_ns);

struct counters_frame {
	u64 token;
	u32 symbol;
	bool chosen;
};

/* Reads a real stack, innermost frame first. */
struct counters_chain {
	/* Returns false at the end. With `places`, each symbol has the current line number. */
	bool (*next)(struct counters_chain *chain, bool places, struct counters_frame *frame);
	u64 shadow_stack; /* by the end of the walk, a key that is unique among live fibers */
};

/* Makes the shadow stack match the chosen frames of the chain. */
void counters_resync(struct counters_thread *thread, struct counters_chain *chain, u64 now_ns);

/* The node for all of a chain's frames, with their lines; without a chain, the shadow stack's. */
u32 counters_stack(struct counters_thread *thread, struct counters_chain *chain);

/* For the files of this folder. */

/* Frees the rows that the running shadow stack holds beyond its depth. */
void counters_release_rows(struct counters_thread *thread);

/* Ends all calls on the shadow stack, but leaves their rows for transect to count as unfinished. */
void counters_abandon_calls(struct counters_thread *thread, u64 now_ns);

/* Finds or adds a child of a node. Returns 0 if the table is full. */
u32 counters_node(struct counters_thread *thread, u32 parent, u32 symbol);

/* Adds the elapsed time to the current node's self time, and makes `node` current. */
static inline void counters_switch_node(struct counters_thread *thread, u32 node, u64 now_ns)
{
	struct shm_thread *row = thread->row;
	u64 spent_ns = now_ns > row->since_ns ? now_ns - row->since_ns : 0;

	row->since_ns += spent_ns;
	thread->counters->shm->nodes[row->node].self_ns += spent_ns;
	row->node = node;
}

static inline u32 counters_top_node(const struct counters_thread *thread)
{
	const struct shadow_stack *shadow_stack = &thread->shadow_stack;

	return shadow_stack->depth ? shadow_stack->calls[shadow_stack->depth - 1].node
				   : thread->root;
}

static inline void stopwatch_start(u64 *word, u64 now_ns)
{
	__atomic_store_n(word, *word - 2 * now_ns + 1, __ATOMIC_RELAXED);
}

static inline void stopwatch_stop(u64 *word, u64 now_ns)
{
	__atomic_store_n(word, *word + 2 * now_ns - 1, __ATOMIC_RELAXED);
}
