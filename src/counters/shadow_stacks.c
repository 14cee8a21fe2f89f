/* Threads and their fibers, and how a shadow stack is aligned with the real stack. */
#include <string.h>

#include "counters/calls.h"

/* Beyond this many, a new thread reuses the rows of an ended one, so that they do not run out. */
#define SEPARATE_THREADS_MAX 128
#define FIRST_FRAMES 64
#define SUSPENDED_MAX (1U << 17)

struct counters_thread *counters_find_thread(struct counters *counters, u64 key)
{
	lock_take(&counters->lock);

	u64 thread = map_get(&counters->threads, key);

	lock_release(&counters->lock);
	return (struct counters_thread *)thread;
}

static bool is_wanted(const struct shim_settings *settings, u32 tid)
{
	for (u32 index = 0; index < settings->tid_count; index++)
		if (settings->tids[index] == tid)
			return true;
	return !settings->tid_count;
}

static struct counters_thread *reuse_thread(struct counters *counters, const char *name)
{
	struct counters_thread *thread = counters->spare_threads;

	counters->spare_threads = thread->next_spare;
	thread->row->tid = 0;
	if (strncmp(thread->row->name, name, COMM_BYTES - 1) != 0)
		memcpy(thread->row->name, "[threads]", sizeof("[threads]"));
	return thread;
}

static struct counters_thread *add_thread(struct counters *counters, u32 tid, const char *name)
{
	if (counters->shm->counts.threads >= SHM_THREADS) {
		counters->shm->losses[SHM_LOST_THREADS] = 1;
		return NULL;
	}

	struct counters_thread *thread = counters_allocate(sizeof(*thread));

	if (!thread) {
		counters_lose(counters, SHM_LOST_TABLE_FULL, 1);
		return NULL;
	}

	u32 row = COUNTERS_APPEND(counters, threads, .tid = tid);

	thread->counters = counters;
	thread->row = &counters->shm->threads[row];
	memcpy(thread->row->name, name, strnlen(name, COMM_BYTES - 1));
	thread->root = thread->row->node = COUNTERS_APPEND(counters, nodes, .symbol = row);
	return thread;
}

struct counters_thread *counters_begin_thread(struct counters *counters, u64 key, u32 tid,
					      const char *name)
{
	if (!is_wanted(counters->settings, tid))
		return NULL;
	lock_take(&counters->lock);

	struct counters_thread *thread =
		counters->spare_threads && counters->shm->counts.threads > SEPARATE_THREADS_MAX
			? reuse_thread(counters, name)
			: add_thread(counters, tid, name);

	if (thread) {
		thread->tid = tid;
		map_put(&counters->threads, key, (u64)thread);
	}
	lock_release(&counters->lock);
	return thread;
}

static void free_calls(const struct shadow_stack *shadow_stack)
{
	counters_free(shadow_stack->calls, shadow_stack->capacity * sizeof(*shadow_stack->calls));
}

static void free_suspended(struct counters_thread *thread)
{
	MAP_FOR_EACH(&thread->suspended, slot) {
		free_calls((struct shadow_stack *)slot->value);
		counters_free((struct shadow_stack *)slot->value, sizeof(struct shadow_stack));
	}
	map_clear(&thread->suspended);
}

void counters_end_thread(struct counters *counters, u64 key, u64 now_ns)
{
	struct counters_thread *thread = counters_find_thread(counters, key);

	if (!thread)
		return;
	counters_abandon_calls(thread, now_ns);
	free_suspended(thread);
	lock_take(&counters->lock);
	map_take(&counters->threads, key);
	thread->next_spare = counters->spare_threads;
	counters->spare_threads = thread;
	lock_release(&counters->lock);
}

static void free_thread(struct counters_thread *thread)
{
	free_suspended(thread);
	map_clear(&thread->symbol_cache);
	map_clear(&thread->site_cache);
	map_clear(&thread->nodes);
	map_clear(&thread->totals);
	map_clear(&thread->lines);
	free_calls(&thread->shadow_stack);
	counters_free(thread->frames, thread->frame_capacity * sizeof(*thread->frames));
	counters_free(thread, sizeof(*thread));
}

void counters_free_threads(struct counters *counters)
{
	MAP_FOR_EACH(&counters->threads, slot)
		free_thread((struct counters_thread *)slot->value);
	map_clear(&counters->threads);
	while (counters->spare_threads) {
		struct counters_thread *thread = counters->spare_threads;

		counters->spare_threads = thread->next_spare;
		free_thread(thread);
	}
}

static void switch_stopwatches(struct counters_thread *thread,
			       void (*change)(u64 *word, u64 now_ns), u64 now_ns)
{
	struct shared_memory *shm = thread->counters->shm;

	for (u32 index = 0; index < thread->shadow_stack.depth; index++) {
		const struct counters_call *call = &thread->shadow_stack.calls[index];

		if (call->counted)
			change(&shm->calls[call->row].stopwatch, now_ns);
		if (call->total_row)
			change(&shm->totals[call->total_row].stopwatch, now_ns);
		if (call->line)
			change(&shm->lines[call->line].stopwatch, now_ns);
	}
}

/* Leaves the thread with an empty shadow stack. */
static void suspend(struct counters_thread *thread, u64 now_ns)
{
	struct shadow_stack *suspended =
		thread->shadow_stack.depth ? counters_allocate(sizeof(*suspended)) : NULL;

	counters_release_rows(thread);
	/* No event marks an abandoned fiber. So drop all; live ones are rebuilt when they run. */
	if (thread->suspended.count >= SUSPENDED_MAX)
		free_suspended(thread);
	if (suspended && thread->shadow_stack.key &&
	    map_put(&thread->suspended, thread->shadow_stack.key, (u64)suspended)) {
		switch_stopwatches(thread, stopwatch_stop, now_ns);
		*suspended = thread->shadow_stack;
		suspended->suspended_ns = now_ns;
		thread->shadow_stack =
			(struct shadow_stack){ .number = ++thread->shadow_stacks_begun };
		return;
	}
	counters_free(suspended, sizeof(*suspended));
	while (thread->shadow_stack.depth)
		counters_pop(thread, now_ns);
}

/* A call's time excludes the time for which its fiber was suspended. */
static void switch_shadow_stack(struct counters_thread *thread, u64 key, u64 now_ns)
{
	suspend(thread, now_ns);

	struct shadow_stack *suspended = (struct shadow_stack *)map_take(&thread->suspended, key);

	if (suspended) {
		free_calls(&thread->shadow_stack);
		thread->shadow_stack = *suspended;
		thread->shadow_stack.paused_ns += now_ns - suspended->suspended_ns;
		switch_stopwatches(thread, stopwatch_start, now_ns);
		counters_free(suspended, sizeof(*suspended));
	}
	thread->shadow_stack.key = key;
	counters_switch_node(thread, counters_top_node(thread), now_ns);
}

static bool keep_frame(struct counters_thread *thread, u32 index,
		       const struct counters_frame *frame)
{
	if (index == thread->frame_capacity) {
		struct counters_frame *frames =
			counters_grow(thread->counters, thread->frames, &thread->frame_capacity,
				      FIRST_FRAMES, sizeof(*frames));

		if (!frames)
			return false;
		thread->frames = frames;
	}
	thread->frames[index] = *frame;
	return true;
}

/* Ends calls that are not among the `count` real frames. Returns how many frames are new. */
static u32 drop_stale_calls(struct counters_thread *thread, u32 count, u64 now_ns)
{
	const struct shadow_stack *shadow_stack = &thread->shadow_stack;
	u32 depth = 0;

	for (; depth < shadow_stack->depth; depth++) {
		const struct counters_call *call = &shadow_stack->calls[depth];

		if (call->token & TOKEN_FRAMELESS)
			continue;
		if (!count || thread->frames[count - 1].token != call->token ||
		    thread->frames[count - 1].symbol != call->symbol)
			break;
		count--;
	}
	while (shadow_stack->depth > depth)
		counters_pop(thread, now_ns);
	return count;
}

void counters_resync(struct counters_thread *thread, struct counters_chain *chain, u64 now_ns)
{
	struct counters_frame frame;
	bool met_top = false;
	u32 count = 0;

	while (!met_top && chain->next(chain, false, &frame)) {
		met_top = counters_is_in(thread, frame.token);
		if (!met_top && frame.chosen)
			count += keep_frame(thread, count, &frame);
	}
	if (!met_top) {
		if (chain->shadow_stack != thread->shadow_stack.key)
			switch_shadow_stack(thread, chain->shadow_stack, now_ns);
		count = drop_stale_calls(thread, count, now_ns);
	}
	while (count--)
		counters_enter(thread, thread->frames[count].symbol, thread->frames[count].token,
			       false, now_ns);
}

u32 counters_stack(struct counters_thread *thread, struct counters_chain *chain)
{
	struct counters_frame frame;
	u32 count = 0, node = thread->root;

	if (!chain)
		return counters_top_node(thread);
	while (chain->next(chain, true, &frame))
		count += keep_frame(thread, count, &frame);
	while (count--)
		node = counters_node(thread, node, thread->frames[count].symbol);
	return node;
}
