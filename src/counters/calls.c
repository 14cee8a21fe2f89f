/* Updates the call tree, the timers and the shadow stack at each entry, return and line. */
#include "counters/calls.h"

#define FIRST_DEPTH 16
#define FIRST_SLICE_NS 1000
/* Once the ring of slices is half full, `min_slice_ns` doubles after every so many slices. */
#define SLICES_PER_RAISE (SHM_RING_EVENTS / 64)

static u32 total_row_of(struct counters_thread *thread, u32 symbol)
{
	struct counters *counters = thread->counters;
	u32 total_row = map_get(&thread->totals, symbol + 1ULL);

	if (!total_row && (total_row = COUNTERS_APPEND(counters, totals, 0, symbol,
						       thread->row - counters->shm->threads)))
		map_put(&thread->totals, symbol + 1ULL, total_row);
	return total_row;
}

static u32 child_of(struct counters_thread *thread, u32 parent, u32 symbol)
{
	struct counters *counters = thread->counters;
	u64 key = (u64)parent << 32 | symbol;
	u32 node = map_get(&thread->nodes, key);

	if (node || !parent)
		return node;
	lock_take(&counters->lock);

	u32 total_row = total_row_of(thread, symbol & ~NODE_START_UNSEEN);

	node = COUNTERS_APPEND(counters, nodes, parent, symbol, total_row);
	lock_release(&counters->lock);
	if (node)
		map_put(&thread->nodes, key, node);
	return node;
}

static __attribute__((noinline)) u32 add_node(struct counters_thread *thread, u32 parent,
					      u32 symbol)
{
	struct counters *counters = thread->counters;

	if (counters->shm->counts.nodes < SHM_WHOLE_NODES)
		return child_of(thread, parent, symbol);
	if (parent && parent != thread->root) {
		u32 gap = child_of(thread, thread->root, counters->truncated);

		parent = child_of(thread, gap, counters->shm->nodes[parent].symbol);
		counters_lose(counters, SHM_LOST_STACKS, 1);
	}
	return child_of(thread, parent ?: thread->root, symbol);
}

u32 counters_node(struct counters_thread *thread, u32 parent, u32 symbol)
{
	u32 node = map_get(&thread->nodes, (u64)parent << 32 | symbol);

	return COUNTERS_UNLIKELY(!node) ? add_node(thread, parent, symbol) : node;
}

static __attribute__((noinline)) bool grow_stack(struct counters_thread *thread)
{
	struct shadow_stack *shadow_stack = &thread->shadow_stack;
	struct counters_call *calls =
		counters_grow(thread->counters, shadow_stack->calls, &shadow_stack->capacity,
			      FIRST_DEPTH, sizeof(*calls));

	shadow_stack->calls = calls ?: shadow_stack->calls;
	return calls;
}

static __attribute__((noinline)) void send_step(struct counters_thread *thread,
						enum event_type type, u32 symbol, u64 now_ns,
						u64 length_ns)
{
	struct shm_event step = { now_ns,
				  length_ns,
				  .id = symbol,
				  .tid = thread->tid,
				  .level = (s32)thread->shadow_stack.depth,
				  .type = type };

	if (!counters_send(thread->counters, RING_STEPS, &step))
		counters_lose(thread->counters, SHM_LOST_STEPS, 1);
}

/* A call that gets no row is missed only if it never returns, which transect then reports. */
static __attribute__((noinline)) void hold_row(struct counters_thread *thread)
{
	struct counters *counters = thread->counters;
	u32 row = thread->free_row;

	if (row) {
		thread->free_row = counters->shm->calls[row].next_free;
	} else if (counters->shm->counts.calls < SHM_CALLS) {
		lock_take(&counters->lock);
		row = COUNTERS_APPEND(counters, calls, 0);
		lock_release(&counters->lock);
	}
	thread->shadow_stack.calls[thread->shadow_stack.rows_held++].row = row;
}

void counters_release_rows(struct counters_thread *thread)
{
	struct shadow_stack *shadow_stack = &thread->shadow_stack;

	while (shadow_stack->rows_held > shadow_stack->depth) {
		u32 row = shadow_stack->calls[--shadow_stack->rows_held].row;

		thread->counters->shm->calls[row].next_free = thread->free_row;
		thread->free_row = row ?: thread->free_row;
	}
}

static void open_row(struct counters_thread *thread, struct shm_call *row, u32 node, u64 now_ns)
{
	row->stopwatch = 1 - 2 * now_ns;
	row->start_ns = now_ns;
	row->tid = thread->tid;
	row->fiber = thread->shadow_stack.number;
	__atomic_store_n(&row->node, node, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void counters_enter(struct counters_thread *thread, u32 symbol, u64 token, bool counted, u64 now_ns)
{
	struct shared_memory *shm = thread->counters->shm;
	struct shadow_stack *shadow_stack = &thread->shadow_stack;

	if (COUNTERS_UNLIKELY(shadow_stack->depth == shadow_stack->capacity) && !grow_stack(thread))
		return;
	if (COUNTERS_UNLIKELY(shadow_stack->depth == shadow_stack->rows_held))
		hold_row(thread);

	u32 node = counters_node(thread, counters_top_node(thread),
				 counted ? symbol : symbol | NODE_START_UNSEEN);
	u32 total_row = shm->nodes[node].total_row,
	    row = shadow_stack->calls[shadow_stack->depth].row;

	counters_switch_node(thread, node, now_ns);
	if (counted)
		open_row(thread, &shm->calls[row], node, now_ns);
	shm->nodes[node].calls += counted;
	/* If the function's stopwatch is already running, this call is recursive. */
	if (!total_row || shm->totals[total_row].stopwatch & 1)
		total_row = 0;
	else
		stopwatch_start(&shm->totals[total_row].stopwatch, now_ns);
	if (COUNTERS_UNLIKELY(thread->counters->settings->counted & TRACE_FLOW) && counted)
		send_step(thread, EVENT_ENTRY, symbol, now_ns, 0);
	shadow_stack->calls[shadow_stack->depth++] = (struct counters_call){
		token,	   now_ns,     shadow_stack->paused_ns, node, symbol,
		total_row, .row = row, .counted = counted
	};
}

static void count_latency(const struct counters *counters, u32 symbol, u64 length_ns)
{
	struct shm_latency *latency = &counters->shm->latencies[symbol];
	u32 bucket = length_ns ? 64 - __builtin_clzll(length_ns) : 0;
	u64 *count = &latency->buckets[bucket < SHM_BUCKETS ? bucket : SHM_BUCKETS - 1];
	u64 max_ns = latency->max_ns;

	if (COUNTERS_UNLIKELY(counters->parallel))
		__atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
	else
		++*count;
	while (COUNTERS_UNLIKELY(length_ns > max_ns) &&
	       !__atomic_compare_exchange_n(&latency->max_ns, &max_ns, length_ns, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

/* When slices come faster than transect reads them, the shortest ones are dropped. */
static __attribute__((noinline)) void send_slice(struct counters_thread *thread,
						 const struct counters_call *call, u64 length_ns)
{
	struct shared_memory *shm = thread->counters->shm;
	const struct shm_ring *ring = &shm->rings[RING_SLICES];
	struct shm_event slice = { call->start_ns, length_ns,	thread->shadow_stack.number,
				   call->node,	   thread->tid, .type = EVENT_SLICE };
	u64 threshold_ns = shm->min_slice_ns;

	if (!counters_send(thread->counters, RING_SLICES, &slice))
		counters_lose(thread->counters, SHM_LOST_SLICES, 1);
	else if (ring->head - ring->tail > SHM_RING_EVENTS / 2 &&
		 ring->head % SLICES_PER_RAISE == 0)
		shm->min_slice_ns =
			threshold_ns < FIRST_SLICE_NS ? FIRST_SLICE_NS : 2 * threshold_ns;
}

void counters_pop(struct counters_thread *thread, u64 now_ns)
{
	struct shared_memory *shm = thread->counters->shm;
	struct shadow_stack *shadow_stack = &thread->shadow_stack;
	const struct counters_call *call = &shadow_stack->calls[--shadow_stack->depth];

	/* The cycle counters of two CPUs can differ by a few ticks. */
	now_ns = now_ns < thread->row->since_ns ? thread->row->since_ns : now_ns;

	u64 span_ns = now_ns - call->start_ns,
	    paused_ns = shadow_stack->paused_ns - call->paused_ns;
	u64 length_ns = span_ns > paused_ns ? span_ns - paused_ns : 0;

	counters_switch_node(thread, counters_top_node(thread), now_ns);
	if (call->total_row)
		stopwatch_stop(&shm->totals[call->total_row].stopwatch, now_ns);
	if (call->line)
		stopwatch_stop(&shm->lines[call->line].stopwatch, now_ns);
	if (!call->counted)
		return;
	count_latency(thread->counters, call->symbol, length_ns);
	__atomic_store_n(&shm->calls[call->row].node, 0, __ATOMIC_RELEASE);
	if (COUNTERS_UNLIKELY(span_ns >= shm->min_slice_ns))
		send_slice(thread, call, span_ns);
	if (COUNTERS_UNLIKELY(thread->counters->settings->counted & TRACE_FLOW))
		send_step(thread, EVENT_RETURN, call->symbol, now_ns, length_ns);
}

void counters_abandon_calls(struct counters_thread *thread, u64 now_ns)
{
	struct shadow_stack *shadow_stack = &thread->shadow_stack;

	while (shadow_stack->depth) {
		struct counters_call *call = &shadow_stack->calls[shadow_stack->depth - 1];

		if (call->counted) {
			stopwatch_stop(&thread->counters->shm->calls[call->row].stopwatch, now_ns);
			call->row = 0;
			call->counted = false;
		}
		counters_pop(thread, now_ns);
	}
	counters_release_rows(thread);
}

bool counters_return_to(struct counters_thread *thread, u64 token, u64 now_ns)
{
	u32 depth = thread->shadow_stack.depth;

	while (depth && thread->shadow_stack.calls[depth - 1].token != token)
		depth--;
	while (depth && thread->shadow_stack.depth > depth)
		counters_pop(thread, now_ns);
	return depth;
}

void counters_leave(struct counters_thread *thread, u64 token, u64 now_ns)
{
	if (counters_return_to(thread, token, now_ns))
		counters_pop(thread, now_ns);
}

static __attribute__((noinline)) u32 add_line(struct counters_thread *thread, u64 key, u32 function,
					      u32 number)
{
	lock_take(&thread->counters->lock);

	u32 line = COUNTERS_APPEND(thread->counters, lines, .symbol = function, .line = number);

	lock_release(&thread->counters->lock);
	if (line)
		map_put(&thread->lines, key, line);
	return line;
}

void counters_line(struct counters_thread *thread, u32 function, u32 number, u64 now_ns)
{
	struct shared_memory *shm = thread->counters->shm;
	struct counters_call *call = &thread->shadow_stack.calls[thread->shadow_stack.depth - 1];
	/* Keyed by file, since a block or a comprehension shares a line with the code around it. */
	u64 key = (shm->symbols[function].path + 1ULL) << 32 | number;
	u32 line = map_get(&thread->lines, key) ?: add_line(thread, key, function, number);

	if (call->line)
		stopwatch_stop(&shm->lines[call->line].stopwatch, now_ns);
	shm->lines[line].hits++;
	call->line = shm->lines[line].stopwatch & 1 ? 0 : line;
	if (call->line)
		stopwatch_start(&shm->lines[line].stopwatch, now_ns);
}
