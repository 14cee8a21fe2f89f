/* What happens at each entry, return and line. */
#include "ledger/calls.h"

#define FIRST_DEPTH 16
#define FIRST_SLICE_NS 1000
/* Once the ring of slices is half full, the bar doubles after every so many. */
#define SLICES_PER_RAISE (SEGMENT_RING_EVENTS / 64)

static u32 tally_of(struct ledger_thread *thread, u32 symbol)
{
	struct ledger *ledger = thread->ledger;
	u32 tally = map_get(&thread->tallies, symbol + 1ULL);

	if (!tally && (tally = LEDGER_APPEND(ledger, tallies, 0, symbol,
					     thread->row - ledger->segment->threads)))
		map_put(&thread->tallies, symbol + 1ULL, tally);
	return tally;
}

static u32 child_of(struct ledger_thread *thread, u32 parent, u32 symbol)
{
	struct ledger *ledger = thread->ledger;
	u64 key = (u64)parent << 32 | symbol;
	u32 node = map_get(&thread->nodes, key);

	if (node || !parent)
		return node;
	ledger_lock(ledger);

	u32 tally = tally_of(thread, symbol & ~NODE_START_UNSEEN);

	node = LEDGER_APPEND(ledger, nodes, parent, symbol, tally);
	ledger_unlock(ledger);
	if (node)
		map_put(&thread->nodes, key, node);
	return node;
}

static __attribute__((noinline)) u32 add_node(struct ledger_thread *thread, u32 parent, u32 symbol)
{
	struct ledger *ledger = thread->ledger;

	if (ledger->segment->counts.nodes < SEGMENT_WHOLE_NODES)
		return child_of(thread, parent, symbol);
	if (parent && parent != thread->root) {
		u32 gap = child_of(thread, thread->root, ledger->truncated);

		parent = child_of(thread, gap, ledger->segment->nodes[parent].symbol);
		ledger_lose(ledger, SEGMENT_LOST_STACKS, 1);
	}
	return child_of(thread, parent ?: thread->root, symbol);
}

u32 ledger_node(struct ledger_thread *thread, u32 parent, u32 symbol)
{
	u32 node = map_get(&thread->nodes, (u64)parent << 32 | symbol);

	return LEDGER_UNLIKELY(!node) ? add_node(thread, parent, symbol) : node;
}

static __attribute__((noinline)) bool deepen(struct ledger_thread *thread)
{
	struct strand *strand = &thread->strand;
	u32 capacity = strand->capacity ? 2 * strand->capacity : FIRST_DEPTH;
	struct ledger_call *calls = ledger_enlarge(strand->calls, strand->capacity * sizeof(*calls),
						   capacity * sizeof(*calls));

	if (!calls) {
		ledger_lose(thread->ledger, SEGMENT_LOST_ROOM, 1);
		return false;
	}
	strand->calls = calls;
	strand->capacity = capacity;
	return true;
}

static __attribute__((noinline)) void send_step(struct ledger_thread *thread, enum event_type type,
						u32 symbol, u64 now_ns, u64 length_ns)
{
	struct segment_event step = { now_ns,
				      length_ns,
				      .subject = symbol,
				      .tid = thread->tid,
				      .level = (s32)thread->strand.depth,
				      .type = type };

	if (!ledger_send(thread->ledger, RING_STEPS, &step))
		ledger_lose(thread->ledger, SEGMENT_LOST_STEPS, 1);
}

/* Without a row, a call is missed only if it stays unfinished, which the host then says. */
static __attribute__((noinline)) void hold_row(struct ledger_thread *thread)
{
	struct ledger *ledger = thread->ledger;
	u32 row = thread->free_row;

	if (row) {
		thread->free_row = ledger->segment->calls[row].next_free;
	} else if (ledger->segment->counts.calls < SEGMENT_CALLS) {
		ledger_lock(ledger);
		row = LEDGER_APPEND(ledger, calls, 0);
		ledger_unlock(ledger);
	}
	thread->strand.calls[thread->strand.rows_held++].row = row;
}

void ledger_release_rows(struct ledger_thread *thread)
{
	struct strand *strand = &thread->strand;

	while (strand->rows_held > strand->depth) {
		u32 row = strand->calls[--strand->rows_held].row;

		thread->ledger->segment->calls[row].next_free = thread->free_row;
		thread->free_row = row ?: thread->free_row;
	}
}

static void open_row(struct ledger_thread *thread, struct segment_call *row, u32 node, u64 now_ns)
{
	row->stopwatch = 1 - 2 * now_ns;
	row->start_ns = now_ns;
	row->tid = thread->tid;
	row->fiber = thread->strand.number;
	__atomic_store_n(&row->node, node, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void ledger_enter(struct ledger_thread *thread, u32 symbol, u64 token, bool counted, u64 now_ns)
{
	struct segment *segment = thread->ledger->segment;
	struct strand *strand = &thread->strand;

	if (LEDGER_UNLIKELY(strand->depth == strand->capacity) && !deepen(thread))
		return;
	if (LEDGER_UNLIKELY(strand->depth == strand->rows_held))
		hold_row(thread);

	u32 node = ledger_node(thread, ledger_top_node(thread),
			       counted ? symbol : symbol | NODE_START_UNSEEN);
	u32 tally = segment->nodes[node].tally, row = strand->calls[strand->depth].row;

	ledger_turn_to(thread, node, now_ns);
	if (counted)
		open_row(thread, &segment->calls[row], node, now_ns);
	segment->nodes[node].calls += counted;
	/* If it runs already, this is recursion. */
	if (!tally || segment->tallies[tally].stopwatch & 1)
		tally = 0;
	else
		stopwatch_start(&segment->tallies[tally].stopwatch, now_ns);
	if (LEDGER_UNLIKELY(thread->ledger->settings->counted & TRACE_FLOW) && counted)
		send_step(thread, EVENT_ENTRY, symbol, now_ns, 0);
	strand->calls[strand->depth++] =
		(struct ledger_call){ token,  now_ns, strand->paused_ns, node,
				      symbol, tally,  .row = row,	 .counted = counted };
}

static void count_latency(const struct ledger *ledger, u32 symbol, u64 length_ns)
{
	struct segment_latency *latency = &ledger->segment->latencies[symbol];
	u32 bucket = length_ns ? 64 - __builtin_clzll(length_ns) : 0;
	u64 *count = &latency->buckets[bucket < SEGMENT_BUCKETS ? bucket : SEGMENT_BUCKETS - 1];
	u64 max_ns = latency->max_ns;

	if (LEDGER_UNLIKELY(ledger->parallel))
		__atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
	else
		++*count;
	while (LEDGER_UNLIKELY(length_ns > max_ns) &&
	       !__atomic_compare_exchange_n(&latency->max_ns, &max_ns, length_ns, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

/* When slices come faster than the host takes them, it is the short ones that give way. */
static __attribute__((noinline)) void send_slice(struct ledger_thread *thread,
						 const struct ledger_call *call, u64 length_ns)
{
	struct segment *segment = thread->ledger->segment;
	const struct segment_ring *ring = &segment->rings[RING_SLICES];
	struct segment_event slice = { call->start_ns, length_ns,   thread->strand.number,
				       call->node,     thread->tid, .type = EVENT_SLICE };
	u64 bar_ns = segment->min_slice_ns;

	if (!ledger_send(thread->ledger, RING_SLICES, &slice))
		ledger_lose(thread->ledger, SEGMENT_LOST_SLICES, 1);
	else if (ring->head - ring->tail > SEGMENT_RING_EVENTS / 2 &&
		 ring->head % SLICES_PER_RAISE == 0)
		segment->min_slice_ns = bar_ns < FIRST_SLICE_NS ? FIRST_SLICE_NS : 2 * bar_ns;
}

void ledger_pop(struct ledger_thread *thread, u64 now_ns)
{
	struct segment *segment = thread->ledger->segment;
	struct strand *strand = &thread->strand;
	const struct ledger_call *call = &strand->calls[--strand->depth];

	/* Two CPUs' counters can differ by a few ticks. */
	now_ns = now_ns < thread->row->since_ns ? thread->row->since_ns : now_ns;

	u64 span_ns = now_ns - call->start_ns, paused_ns = strand->paused_ns - call->paused_ns;
	u64 length_ns = span_ns > paused_ns ? span_ns - paused_ns : 0;

	ledger_turn_to(thread, ledger_top_node(thread), now_ns);
	if (call->tally)
		stopwatch_stop(&segment->tallies[call->tally].stopwatch, now_ns);
	if (call->line)
		stopwatch_stop(&segment->lines[call->line].stopwatch, now_ns);
	if (!call->counted)
		return;
	count_latency(thread->ledger, call->symbol, length_ns);
	__atomic_store_n(&segment->calls[call->row].node, 0, __ATOMIC_RELEASE);
	if (LEDGER_UNLIKELY(span_ns >= segment->min_slice_ns))
		send_slice(thread, call, span_ns);
	if (LEDGER_UNLIKELY(thread->ledger->settings->counted & TRACE_FLOW))
		send_step(thread, EVENT_RETURN, call->symbol, now_ns, length_ns);
}

void ledger_abandon_calls(struct ledger_thread *thread, u64 now_ns)
{
	struct strand *strand = &thread->strand;

	while (strand->depth) {
		struct ledger_call *call = &strand->calls[strand->depth - 1];

		if (call->counted) {
			stopwatch_stop(&thread->ledger->segment->calls[call->row].stopwatch,
				       now_ns);
			call->row = 0;
			call->counted = false;
		}
		ledger_pop(thread, now_ns);
	}
	ledger_release_rows(thread);
}

bool ledger_return_to(struct ledger_thread *thread, u64 token, u64 now_ns)
{
	u32 depth = thread->strand.depth;

	while (depth && thread->strand.calls[depth - 1].token != token)
		depth--;
	while (depth && thread->strand.depth > depth)
		ledger_pop(thread, now_ns);
	return depth;
}

void ledger_leave(struct ledger_thread *thread, u64 token, u64 now_ns)
{
	if (ledger_return_to(thread, token, now_ns))
		ledger_pop(thread, now_ns);
}

static __attribute__((noinline)) u32 add_line(struct ledger_thread *thread, u64 key, u32 function,
					      u32 number)
{
	ledger_lock(thread->ledger);

	u32 line = LEDGER_APPEND(thread->ledger, lines, .symbol = function, .line = number);

	ledger_unlock(thread->ledger);
	if (line)
		map_put(&thread->lines, key, line);
	return line;
}

void ledger_line(struct ledger_thread *thread, u32 function, u32 number, u64 now_ns)
{
	struct segment *segment = thread->ledger->segment;
	struct ledger_call *call = &thread->strand.calls[thread->strand.depth - 1];
	/* By file, since a block or a comprehension shares a line with the code around it. */
	u64 key = (segment->symbols[function].path + 1ULL) << 32 | number;
	u32 line = map_get(&thread->lines, key) ?: add_line(thread, key, function, number);

	if (call->line)
		stopwatch_stop(&segment->lines[call->line].stopwatch, now_ns);
	segment->lines[line].hits++;
	call->line = segment->lines[line].stopwatch & 1 ? 0 : line;
	if (call->line)
		stopwatch_start(&segment->lines[line].stopwatch, now_ns);
}
