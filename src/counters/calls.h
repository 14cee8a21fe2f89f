/*
 * A thread's calls and lines. It keeps a copy of the part of its stack that is traced.
 *
 * Events alone do not keep that copy right: tracing starts in the middle of calls, some frames come
 * and go without one, and fibers and greenlets swap whole stacks. So each event names its frame by
 * a token, and when that is not the one on top, counters_align() looks at the real stack.
 */
#pragma once

#include "counters/counters.h"

/* Set in the token of a call that has no frame of its own. The rest is its caller's token. */
#define TOKEN_FRAMELESS 1ULL

struct counters_call {
	u64 token;
	u64 start_ns;
	u64 paused_ns; /* the strand's, at the start */
	u32 node, symbol;
	u32 tally, line; /* those whose stopwatch this call started, or 0 */
	u32 row; /* in the segment's calls, or 0. It stays with this depth for the next call */
	bool counted; /* its entry was seen */
};

/* The stack of a thread, or of one of its fibers. */
struct shadow_stack {
	struct counters_call *calls;
	u32 depth, capacity;
	u32 rows_held; /* so many of `calls` have been given a row */
	u64 key;
	u64 paused_ns; /* while others ran */
	u64 parked_ns; /* when it last stopped */
	u32 number; /* tells it from the thread's others */
};

struct counters_thread {
	struct counters *counters;
	u32 tid;
	/* For the caller to remember things in. */
	struct map known_symbols, known_sites;
	u64 known_as_of;

	/* Private. */
	struct shadow_stack shadow_stack; /* the one that runs */
	struct shm_thread *row;
	u32 root, shadow_stacks_begun;
	u32 free_row; /* the first of a list of rows of calls */
	struct map nodes, tallies, lines, parked;
	struct counters_frame *frames;
	u32 frame_capacity;
	struct counters_thread *next_spare;
};

/* The thread that was begun under this key, which is not 0; or NULL. */
struct counters_thread *counters_find_thread(struct counters *counters, u64 key);

/* NULL if that thread is not traced. */
struct counters_thread *counters_begin_thread(struct counters *counters, u64 key, u32 tid,
					      const char *name);
void counters_end_thread(struct counters *counters, u64 key, u64 now_ns);

/* 0 for an empty stack. */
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

/* Whether its stack has been looked at, and none of its fibers is in a call now. */
static inline bool counters_is_idle(const struct counters_thread *thread)
{
	return thread->shadow_stack.key && !thread->shadow_stack.depth && !thread->parked.count;
}

/* `counted` is false for a call that was already under way. */
void counters_enter(struct counters_thread *thread, u32 symbol, u64 token, bool counted,
		    u64 now_ns);

/* Ends the call on top, of which there must be one. */
void counters_pop(struct counters_thread *thread, u64 now_ns);

/* Ends all calls inside the innermost with this token. Returns false, and does nothing, if there is
 * none. */
bool counters_return_to(struct counters_thread *thread, u64 token, u64 now_ns);

/* The same, and then ends that one too. */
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
	/* Returns false at the end. With `places`, a symbol has the line that is running. */
	bool (*next)(struct counters_chain *chain, bool places, struct counters_frame *frame);
	u64 shadow_stack; /* by the end, something that no other live fiber has */
};

/* Makes the thread's copy agree with the chosen frames of the chain. */
void counters_align(struct counters_thread *thread, struct counters_chain *chain, u64 now_ns);

/* The node for all of a chain's frames, with their lines; or without a chain, for the copy. */
u32 counters_stack(struct counters_thread *thread, struct counters_chain *chain);

/* For the files of this folder. */

/* Gives back the rows that the running strand holds beyond its depth. */
void counters_release_rows(struct counters_thread *thread);

/* Ends all calls of the running strand, and leaves their rows for the host to count as unfinished.
 */
void counters_abandon_calls(struct counters_thread *thread, u64 now_ns);

/* The child of a node. 0 if there is no room. */
u32 counters_node(struct counters_thread *thread, u32 parent, u32 symbol);

/* Gives the time up to now to the node that has been running, and makes `node` the one that is. */
static inline void counters_turn_to(struct counters_thread *thread, u32 node, u64 now_ns)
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
