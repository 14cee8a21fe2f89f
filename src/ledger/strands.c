/* Threads and their fibers, and how their copies of a stack are brought in line with the real one.
 */
#include <string.h>

#include "ledger/calls.h"

/* From here on, a thread takes over the rows of one that has ended, so that they do not run out. */
#define THREADS_KEPT_APART 128
#define FIRST_FRAMES 64
#define PARKED_MAX (1U << 17)

struct ledger_thread *ledger_find_thread(struct ledger *ledger, u64 key)
{
	ledger_lock(ledger);

	u64 thread = map_get(&ledger->threads, key);

	ledger_unlock(ledger);
	return (struct ledger_thread *)thread;
}

static bool is_wanted(const struct shim_settings *settings, u32 tid)
{
	for (u32 index = 0; index < settings->tid_count; index++)
		if (settings->tids[index] == tid)
			return true;
	return !settings->tid_count;
}

static struct ledger_thread *reuse_thread(struct ledger *ledger, const char *name)
{
	struct ledger_thread *thread = ledger->spare_threads;

	ledger->spare_threads = thread->next_spare;
	thread->row->tid = 0;
	if (strncmp(thread->row->name, name, COMM_BYTES - 1) != 0)
		memcpy(thread->row->name, "[threads]", sizeof("[threads]"));
	return thread;
}

static struct ledger_thread *add_thread(struct ledger *ledger, u32 tid, const char *name)
{
	if (ledger->segment->counts.threads >= SEGMENT_THREADS) {
		ledger->segment->losses[SEGMENT_LOST_THREADS] = 1;
		return NULL;
	}

	struct ledger_thread *thread = ledger_allocate(sizeof(*thread));

	if (!thread) {
		ledger_lose(ledger, SEGMENT_LOST_ROOM, 1);
		return NULL;
	}

	u32 row = LEDGER_APPEND(ledger, threads, .tid = tid);

	thread->ledger = ledger;
	thread->row = &ledger->segment->threads[row];
	memcpy(thread->row->name, name, strnlen(name, COMM_BYTES - 1));
	thread->root = thread->row->node = LEDGER_APPEND(ledger, nodes, .symbol = row);
	return thread;
}

struct ledger_thread *ledger_begin_thread(struct ledger *ledger, u64 key, u32 tid, const char *name)
{
	if (!is_wanted(ledger->settings, tid))
		return NULL;
	ledger_lock(ledger);

	struct ledger_thread *thread =
		ledger->spare_threads && ledger->segment->counts.threads > THREADS_KEPT_APART
			? reuse_thread(ledger, name)
			: add_thread(ledger, tid, name);

	if (thread) {
		thread->tid = tid;
		map_put(&ledger->threads, key, (u64)thread);
	}
	ledger_unlock(ledger);
	return thread;
}

static void free_calls(const struct strand *strand)
{
	ledger_free(strand->calls, strand->capacity * sizeof(*strand->calls));
}

static void free_parked(struct ledger_thread *thread)
{
	MAP_FOR_EACH(&thread->parked, slot)
	{
		free_calls((struct strand *)slot->value);
		ledger_free((struct strand *)slot->value, sizeof(struct strand));
	}
	map_clear(&thread->parked);
}

void ledger_end_thread(struct ledger *ledger, u64 key, u64 now_ns)
{
	struct ledger_thread *thread = ledger_find_thread(ledger, key);

	if (!thread)
		return;
	ledger_abandon_calls(thread, now_ns);
	free_parked(thread);
	ledger_lock(ledger);
	map_take(&ledger->threads, key);
	thread->next_spare = ledger->spare_threads;
	ledger->spare_threads = thread;
	ledger_unlock(ledger);
}

static void free_thread(struct ledger_thread *thread)
{
	free_parked(thread);
	map_clear(&thread->known_symbols);
	map_clear(&thread->known_sites);
	map_clear(&thread->nodes);
	map_clear(&thread->tallies);
	map_clear(&thread->lines);
	free_calls(&thread->strand);
	ledger_free(thread->frames, thread->frame_capacity * sizeof(*thread->frames));
	ledger_free(thread, sizeof(*thread));
}

void ledger_free_threads(struct ledger *ledger)
{
	MAP_FOR_EACH(&ledger->threads, slot)
	free_thread((struct ledger_thread *)slot->value);
	map_clear(&ledger->threads);
	while (ledger->spare_threads) {
		struct ledger_thread *thread = ledger->spare_threads;

		ledger->spare_threads = thread->next_spare;
		free_thread(thread);
	}
}

static void switch_stopwatches(struct ledger_thread *thread, void (*change)(u64 *word, u64 now_ns),
			       u64 now_ns)
{
	struct segment *segment = thread->ledger->segment;

	for (u32 index = 0; index < thread->strand.depth; index++) {
		const struct ledger_call *call = &thread->strand.calls[index];

		if (call->counted)
			change(&segment->calls[call->row].stopwatch, now_ns);
		if (call->tally)
			change(&segment->tallies[call->tally].stopwatch, now_ns);
		if (call->line)
			change(&segment->lines[call->line].stopwatch, now_ns);
	}
}

/* Leaves the thread with an empty strand. */
static void park(struct ledger_thread *thread, u64 now_ns)
{
	struct strand *parked = thread->strand.depth ? ledger_allocate(sizeof(*parked)) : NULL;

	ledger_release_rows(thread);
	/* Nothing tells of a fiber that is dropped unfinished. The live ones are found again. */
	if (thread->parked.count >= PARKED_MAX)
		free_parked(thread);
	if (parked && thread->strand.key &&
	    map_put(&thread->parked, thread->strand.key, (u64)parked)) {
		switch_stopwatches(thread, stopwatch_stop, now_ns);
		*parked = thread->strand;
		parked->parked_ns = now_ns;
		thread->strand = (struct strand){ .number = ++thread->strands_begun };
		return;
	}
	ledger_free(parked, sizeof(*parked));
	while (thread->strand.depth)
		ledger_pop(thread, now_ns);
}

/* A call's time leaves out that for which its fiber was not the one running. */
static void switch_strand(struct ledger_thread *thread, u64 key, u64 now_ns)
{
	park(thread, now_ns);

	struct strand *parked = (struct strand *)map_take(&thread->parked, key);

	if (parked) {
		free_calls(&thread->strand);
		thread->strand = *parked;
		thread->strand.paused_ns += now_ns - parked->parked_ns;
		switch_stopwatches(thread, stopwatch_start, now_ns);
		ledger_free(parked, sizeof(*parked));
	}
	thread->strand.key = key;
	ledger_turn_to(thread, ledger_top_node(thread), now_ns);
}

static bool keep_frame(struct ledger_thread *thread, u32 index, const struct ledger_frame *frame)
{
	if (index == thread->frame_capacity) {
		u32 capacity = index ? 2 * index : FIRST_FRAMES;
		struct ledger_frame *frames = ledger_enlarge(
			thread->frames, index * sizeof(*frames), capacity * sizeof(*frames));

		if (!frames) {
			ledger_lose(thread->ledger, SEGMENT_LOST_ROOM, 1);
			return false;
		}
		thread->frames = frames;
		thread->frame_capacity = capacity;
	}
	thread->frames[index] = *frame;
	return true;
}

/* Ends the calls that the `count` real frames no longer have. Returns how many of those are new. */
static u32 drop_stale_calls(struct ledger_thread *thread, u32 count, u64 now_ns)
{
	const struct strand *strand = &thread->strand;
	u32 depth = 0;

	for (; depth < strand->depth; depth++) {
		const struct ledger_call *call = &strand->calls[depth];

		if (call->token & TOKEN_FRAMELESS)
			continue;
		if (!count || thread->frames[count - 1].token != call->token ||
		    thread->frames[count - 1].symbol != call->symbol)
			break;
		count--;
	}
	while (strand->depth > depth)
		ledger_pop(thread, now_ns);
	return count;
}

void ledger_align(struct ledger_thread *thread, struct ledger_chain *chain, u64 now_ns)
{
	struct ledger_frame frame;
	bool met_top = false;
	u32 count = 0;

	while (!met_top && chain->next(chain, false, &frame)) {
		met_top = ledger_is_in(thread, frame.token);
		if (!met_top && frame.chosen)
			count += keep_frame(thread, count, &frame);
	}
	if (!met_top) {
		if (chain->strand != thread->strand.key)
			switch_strand(thread, chain->strand, now_ns);
		count = drop_stale_calls(thread, count, now_ns);
	}
	while (count--)
		ledger_enter(thread, thread->frames[count].symbol, thread->frames[count].token,
			     false, now_ns);
}

u32 ledger_stack(struct ledger_thread *thread, struct ledger_chain *chain)
{
	struct ledger_frame frame;
	u32 count = 0, node = thread->root;

	if (!chain)
		return ledger_top_node(thread);
	while (chain->next(chain, true, &frame))
		count += keep_frame(thread, count, &frame);
	while (count--)
		node = ledger_node(thread, node, thread->frames[count].symbol);
	return node;
}
