/* The sums. What was last seen of each row is kept here, and the recording gets the difference. */
#include "trace/account.h"

#include "capture/namer.h"
#include "process/procfs.h"
#include "trace/shortfalls.h"

#define STORE_DELAY_NS 100000000

/* A copy of a row, which the compiler may not read again from where the process can change it. */
#define ROW(account, table, index)                                                                 \
	({                                                                                         \
		typeof(*(account)->segment->table) copy = (account)->segment->table[index];        \
		__asm__ volatile("" : "+m"(copy));                                                 \
		copy;                                                                              \
	})
#define COUNT(account, table)                                                                      \
	smaller(__atomic_load_n(&(account)->segment->counts.table, __ATOMIC_ACQUIRE),              \
		G_N_ELEMENTS((account)->segment->table))

struct seen_node {
	uint32_t stack, thread; /* a root has the empty stack */
	uint32_t symbol; /* 0 for a root */
	bool start_is_unseen;
	uint64_t calls, self_ns;
};

struct seen_pair {
	uint64_t first, second;
};

static u32 smaller(u32 one, size_t other)
{
	return MIN(one, other);
}

struct account *account_new(struct books *books, struct segment *segment, pid_t pid, pid_t own_pid)
{
	struct account account = {
		books,
		segment,
		pid,
		own_pid,
		.tids = g_hash_table_new(NULL, NULL),
		.frames = g_array_new(false, true, sizeof(uint32_t)),
		.nodes = g_array_new(false, true, sizeof(struct seen_node)),
		.tallies = g_array_new(false, true, sizeof(uint64_t)),
		.latencies = g_ptr_array_new_with_free_func(g_free),
		.untimed = g_array_new(false, true, sizeof(int64_t)),
		.lines = g_array_new(false, true, sizeof(struct seen_pair)),
		.sites = g_array_new(false, true, sizeof(struct seen_pair)),
		.imports = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};

	g_array_set_size(account.nodes, 1);
	return g_memdup2(&account, sizeof(account));
}

void account_free(struct account *account)
{
	g_hash_table_unref(account->tids);
	g_array_unref(account->frames);
	g_array_unref(account->nodes);
	g_array_unref(account->tallies);
	g_ptr_array_unref(account->latencies);
	g_array_unref(account->untimed);
	g_array_unref(account->lines);
	g_array_unref(account->sites);
	g_hash_table_unref(account->imports);
	g_free(account);
}

pid_t account_tid(struct account *account, u32 own_tid)
{
	pid_t tid = (pid_t)(own_tid & G_MAXINT32);

	if (tid == account->own_pid)
		return account->pid;
	if (account->own_pid == account->pid || !tid)
		return tid;
	if (!g_hash_table_contains(account->tids, GINT_TO_POINTER(tid))) {
		g_autoptr(GArray) threads = procfs_threads(account->pid);

		/* One that has ended has no id in our namespace any more. */
		g_hash_table_insert(account->tids, GINT_TO_POINTER(tid), NULL);
		for (guint index = 0; index < threads->len; index++)
			g_hash_table_insert(account->tids,
					    GINT_TO_POINTER(procfs_own_id(
						    g_array_index(threads, pid_t, index))),
					    GINT_TO_POINTER(g_array_index(threads, pid_t, index)));
	}
	return GPOINTER_TO_INT(g_hash_table_lookup(account->tids, GINT_TO_POINTER(tid)));
}

enum frame_kind account_frame_kind(const struct account *account)
{
	return namer_frame_kind(account->segment->runtime);
}

/* NULL for none. The caller frees it. */
static char *text_at(const struct account *account, u32 offset)
{
	return offset && offset < SEGMENT_TEXT_BYTES
		       ? g_strndup(account->segment->text + offset,
				   MIN(SEGMENT_STRING_MAX_BYTES, SEGMENT_TEXT_BYTES - offset))
		       : NULL;
}

/* With a `line`, only the place: a frame without a name. */
static uint32_t name_symbol(struct account *account, u32 id, u32 line)
{
	struct segment_symbol symbol = ROW(account, symbols, id);
	struct books *books = account->books;
	enum runtime_id runtime = account->segment->runtime;
	g_autofree char *name = text_at(account, symbol.name),
			*file = text_at(account, symbol.file);
	g_autofree char *path = text_at(account, symbol.path);
	struct frame frame = { .name = line ? "" : name ?: FRAME_NAME_UNKNOWN,
			       .file = runtime_shown_path(runtime, file, books->directory),
			       .path = path,
			       .line = line ?: symbol.line,
			       .kind = account_frame_kind(account) };

	if (symbol.kind == SYMBOL_TRUNCATED)
		frame = (struct frame){ FRAME_NAME_TRUNCATED, .kind = FRAME_MARKER,
					.flags = FRAME_CUTS_SCRIPT };
	if (symbol.kind == SYMBOL_MODULE && name)
		frame.name = runtime_shown_path(RUNTIME_NONE, name, books->directory);
	sources_want(books->sources, account->pid, path);
	return recording_add_frame(books->recording, &frame);
}

uint32_t account_frame(struct account *account, u32 symbol)
{
	if (symbol >= COUNT(account, symbols))
		return ACCOUNT_NONE;
	if (symbol >= account->frames->len)
		g_array_set_size(account->frames, symbol + 1);

	uint32_t *known = &g_array_index(account->frames, uint32_t, symbol);

	*known = *known ?: 1 + name_symbol(account, symbol, 0);
	return *known - 1;
}

static struct seen_node *node_at(const struct account *account, u32 node)
{
	return &g_array_index(account->nodes, struct seen_node, node);
}

static void take_new_nodes(struct account *account)
{
	for (u32 id = account->nodes->len, count = COUNT(account, nodes); id < count; id++) {
		struct segment_node node = ROW(account, nodes, id);
		struct seen_node seen = { STACK_EMPTY, node.symbol % SEGMENT_THREADS };
		u32 symbol = node.symbol & ~NODE_START_UNSEEN;
		uint32_t frame = node.parent ? account_frame(account, symbol) : 0;

		if (node.parent >= id || frame == ACCOUNT_NONE) {
			shortfalls_add(account->books->recording, SHORT_DAMAGED, 1);
		} else if (node.parent) {
			seen.symbol = symbol;
			seen.start_is_unseen = node.symbol & NODE_START_UNSEEN;
			seen.thread = node_at(account, node.parent)->thread;
			seen.stack =
				recording_add_stack(account->books->recording,
						    node_at(account, node.parent)->stack, frame);
		}
		g_array_append_val(account->nodes, seen);
	}
}

uint32_t account_stack(struct account *account, u32 node)
{
	if (node >= account->nodes->len)
		take_new_nodes(account);
	return node < account->nodes->len ? node_at(account, node)->stack : ACCOUNT_NONE;
}

/* How much a count has grown. One that has shrunk, or is absurd, was caught halfway or overwritten.
 */
static int64_t growth(uint64_t *seen, uint64_t value)
{
	uint64_t before = *seen;

	if (value > before && value <= RECORDING_COUNT_MAX)
		*seen = value;
	return (int64_t)(*seen - before);
}

static void add(int64_t *sum, int64_t more)
{
	*sum = MIN(*sum + more, (int64_t)RECORDING_COUNT_MAX);
}

#define SUMS(account, table, type, ...)                                                            \
	({                                                                                         \
		struct trace *trace = &(account)->books->recording->trace;                         \
		guint row_index = trace_find_row(trace, table, &(struct type){ __VA_ARGS__ });     \
		TRACE_ROW(trace, table, type, row_index);                                          \
	})

enum trace_kind account_graphed_kind(const struct trace_options *options)
{
	return options->counted & TRACE_STACK_KINDS ? TRACE_CALLS
	       : options->counted & TRACE_IMPORTS   ? TRACE_IMPORTS
	       : options->counted & TRACE_GC	    ? TRACE_GC
						    : TRACE_OBJECTS;
}

void account_add_sample(struct account *account, enum trace_kind kind, pid_t tid, const char *name,
			uint32_t stack, uint64_t time_ns, uint64_t count)
{
	struct recording *recording = account->books->recording;
	uint64_t slice_ns = recording->about.slice_ns;
	char copy[COMM_BYTES + 1] = "";

	count = MIN(count, RECORDING_COUNT_MAX - recording->reported);
	if (!count || kind != account_graphed_kind(account->books->options))
		return;
	memcpy(copy, name ?: account->segment->threads[1].name, COMM_BYTES);
	time_ns = MIN(time_ns, recording->about.duration_ns);
	recording_add_sample(
		recording,
		&(struct sample){ slice_ns ? time_ns / slice_ns * slice_ns : 0,
				  recording_add_thread(recording,
						       &(struct thread){ copy, account->pid, tid }),
				  stack, count });
}

static int64_t *untimed_calls(struct account *account, u32 symbol)
{
	g_array_set_size(account->untimed, MAX(account->untimed->len, symbol + 1));
	return &g_array_index(account->untimed, int64_t, symbol);
}

static void add_calls(struct account *account, const struct seen_node *node, int64_t calls,
		      int64_t self_ns)
{
	const struct recording *recording = account->books->recording;
	const struct stack *stack = recording_stack(recording, node->stack);
	int64_t caller = stack->caller == STACK_EMPTY
				 ? TRACE_UNKNOWN
				 : (int64_t)recording_stack(recording, stack->caller)->frame;
	struct call_row *function = SUMS(account, TABLE_CALLS, call_row, stack->frame);

	add(&function->calls, calls);
	add(&function->self_ns, self_ns);
	add(&function->earlier_self_ns, node->start_is_unseen ? self_ns : 0);
	add(untimed_calls(account, node->symbol), calls);

	struct caller_row *edge = SUMS(account, TABLE_CALLERS, caller_row, stack->frame, caller);

	add(&edge->calls, calls);
	add(&edge->self_ns, self_ns);
}

static void take_node(struct account *account, u32 id, uint64_t now_ns, bool last)
{
	struct seen_node *seen = node_at(account, id);
	struct segment_node node = ROW(account, nodes, id);
	const struct segment_thread *thread = &account->segment->threads[seen->thread];

	/* Time is added at a thread's next event, which may be far off, or may be just about to be
	 * stored. */
	uint64_t until_ns = last ? now_ns : now_ns - MIN(now_ns, STORE_DELAY_NS);

	if (thread->node == id)
		node.self_ns += until_ns - MIN(until_ns, thread->since_ns);

	int64_t calls = growth(&seen->calls, node.calls),
		self_ns = growth(&seen->self_ns, node.self_ns);

	if (seen->stack == STACK_EMPTY || !(calls | self_ns))
		return;
	if (account->books->options->counted & TRACE_CALLS)
		add_calls(account, seen, calls, self_ns);
	/* It was spent since the last look. */
	account_add_sample(account, TRACE_CALLS, account_tid(account, thread->tid), thread->name,
			   seen->stack, account->looked_ns, self_ns);
}

static void add_latency(struct account *account, int64_t frame, int bucket, int64_t calls)
{
	add(&SUMS(account, TABLE_LATENCIES, latency_row, frame, 1LL << bucket >> 1)->calls, calls);
}

static void take_latency(struct account *account, u32 symbol, struct call_row *function)
{
	struct segment_latency latency = ROW(account, latencies, symbol);

	if (symbol >= account->latencies->len)
		g_ptr_array_set_size(account->latencies, (int)symbol + 1);

	uint64_t *seen = account->latencies->pdata[symbol] ?: g_new0(uint64_t, SEGMENT_BUCKETS);

	account->latencies->pdata[symbol] = seen;
	function->max_ns = MAX(function->max_ns, (int64_t)MIN(latency.max_ns, RECORDING_COUNT_MAX));
	for (int bucket = 0; bucket < SEGMENT_BUCKETS; bucket++) {
		int64_t calls = growth(&seen[bucket], latency.buckets[bucket]);

		if (!calls)
			continue;
		add_latency(account, function->frame, bucket, calls);

		int64_t *untimed = untimed_calls(account, symbol);

		*untimed = MAX(*untimed - calls, -(int64_t)RECORDING_COUNT_MAX);
	}
}

static void take_tallies(struct account *account, uint64_t now_ns, bool last)
{
	g_array_set_size(account->tallies, MAX(account->tallies->len, COUNT(account, tallies)));
	for (u32 id = 1; id < account->tallies->len; id++) {
		struct segment_tally tally = ROW(account, tallies, id);
		int64_t total_ns = growth(&g_array_index(account->tallies, uint64_t, id),
					  stopwatch_read(tally.stopwatch, now_ns));
		uint32_t frame = total_ns || (last && tally.stopwatch)
					 ? account_frame(account, tally.symbol)
					 : ACCOUNT_NONE;

		if (frame == ACCOUNT_NONE)
			continue;

		struct call_row *function = SUMS(account, TABLE_CALLS, call_row, frame);

		add(&function->total_ns, total_ns);
		take_latency(account, tally.symbol, function);
	}
}

static void add_unfinished_call(struct account *account, const struct segment_call *call,
				uint64_t now_ns)
{
	struct recording *recording = account->books->recording;
	const struct seen_node *node = node_at(account, call->node);
	struct call_row *function = SUMS(account, TABLE_CALLS, call_row,
					 recording_stack(recording, node->stack)->frame);
	int64_t start_ns = (int64_t)MIN(call->start_ns, now_ns),
		span_ns = (int64_t)now_ns - start_ns;
	/* A thread may have begun a call just after the clock was read. */
	int64_t length_ns =
		(int64_t)MIN(stopwatch_read(call->stopwatch, now_ns), (uint64_t)span_ns);
	/* One that a fiber has left waiting took only as long as it ran. */
	int64_t slice_ns = call->stopwatch & 1 ? span_ns : length_ns;

	add(&function->unfinished, 1);
	function->max_ns = MAX(function->max_ns, length_ns);
	add_latency(account, function->frame,
		    MIN(length_ns ? (int)g_bit_storage(length_ns) : 0, SEGMENT_BUCKETS - 1), 1);
	if (account->books->options->min_slice_ns != SHIM_NO_SLICES &&
	    (uint64_t)slice_ns >= recording->about.min_slice_ns)
		g_array_append_vals(recording->trace.tables[TABLE_SLICES],
				    &(struct slice_row){ account->pid,
							 account_tid(account, call->tid), start_ns,
							 slice_ns, call->fiber, node->stack, true },
				    1);
}

static int compare_starts(const void *one, const void *other)
{
	const struct segment_call *first = one, *second = other;

	return (first->start_ns < second->start_ns) - (first->start_ns > second->start_ns);
}

/* Slices are kept in the order in which they end, which is the innermost first. */
static GArray *copy_open_calls(const struct account *account)
{
	GArray *calls = g_array_new(false, false, sizeof(struct segment_call));

	for (u32 id = 1, count = COUNT(account, calls); id < count; id++) {
		struct segment_call call = ROW(account, calls, id);

		if (call.node < account->nodes->len &&
		    node_at(account, call.node)->stack != STACK_EMPTY)
			g_array_append_val(calls, call);
	}
	g_array_sort(calls, compare_starts);
	return calls;
}

/*
 * Calls that have been counted but have not returned end now. A process may have been stopped
 * in the middle of an event, so no more are taken than the latencies lack.
 */
static void take_unfinished_calls(struct account *account, const GArray *calls, uint64_t now_ns)
{
	for (guint index = 0; index < calls->len; index++) {
		const struct segment_call *call = &g_array_index(calls, struct segment_call, index);
		int64_t *untimed = untimed_calls(account, node_at(account, call->node)->symbol);

		if (*untimed > 0) {
			--*untimed;
			add_unfinished_call(account, call, now_ns);
		}
	}
	for (u32 symbol = 0; symbol < account->untimed->len; symbol++) {
		int64_t left = *untimed_calls(account, symbol);
		uint32_t frame = left > 0 ? account_frame(account, symbol) : ACCOUNT_NONE;

		if (frame == ACCOUNT_NONE)
			continue;
		add(&SUMS(account, TABLE_CALLS, call_row, frame)->unfinished, left);
		shortfalls_add(account->books->recording, SHORT_UNTIMED_CALLS, left);
	}
}

static void take_lines(struct account *account, uint64_t now_ns)
{
	g_array_set_size(account->lines, MAX(account->lines->len, COUNT(account, lines)));
	for (u32 id = 1; id < account->lines->len; id++) {
		struct segment_line line = ROW(account, lines, id);
		struct seen_pair *seen = &g_array_index(account->lines, struct seen_pair, id);
		int64_t hits = growth(&seen->first, line.hits);
		int64_t total_ns = growth(&seen->second, stopwatch_read(line.stopwatch, now_ns));

		if (!(hits | total_ns) || !line.line || line.symbol >= COUNT(account, symbols))
			continue;

		struct line_row *row = SUMS(account, TABLE_LINES, line_row,
					    name_symbol(account, line.symbol, line.line));

		add(&row->hits, hits);
		add(&row->total_ns, total_ns);
	}
}

static void take_sites(struct account *account)
{
	struct recording *recording = account->books->recording;

	g_array_set_size(account->sites, MAX(account->sites->len, COUNT(account, sites)));
	for (u32 id = 1; id < account->sites->len; id++) {
		struct segment_site site = ROW(account, sites, id);
		struct seen_pair *seen = &g_array_index(account->sites, struct seen_pair, id);
		int64_t created = growth(&seen->first, site.created),
			freed = growth(&seen->second, site.freed);
		uint32_t class =
			created | freed ? account_frame(account, site.class) : ACCOUNT_NONE;
		uint32_t place = site.place ? account_frame(account, site.place) : ACCOUNT_NONE;

		if (class == ACCOUNT_NONE)
			continue;

		struct site_row *row = SUMS(account, TABLE_SITES, site_row,
					    recording_frame(recording, class)->name,
					    place == ACCOUNT_NONE ? TRACE_UNKNOWN : (int64_t)place);
		uint32_t stack = place == ACCOUNT_NONE
					 ? STACK_EMPTY
					 : recording_add_stack(recording, STACK_EMPTY, place);

		add(&row->created, created);
		if (account->segment->notes & NOTE_NO_FREES)
			row->freed = TRACE_UNKNOWN;
		else if (row->freed != TRACE_UNKNOWN)
			add(&row->freed, freed);
		account_add_sample(account, TRACE_OBJECTS, account->pid, NULL,
				   recording_add_stack(recording, stack, class), account->looked_ns,
				   created);
	}
}

void account_take_name(struct account *account)
{
	if (account->is_named || !__atomic_load_n(account->segment->runtime_name, __ATOMIC_ACQUIRE))
		return;

	g_autofree char *runtime =
		g_strndup(account->segment->runtime_name, sizeof(account->segment->runtime_name));

	recording_add_runtime(account->books->recording, runtime);
	account->is_named = true;
}

void account_take_counts(struct account *account, uint64_t now_ns, bool last)
{
	struct recording *recording = account->books->recording;
	unsigned int counted = account->books->options->counted;

	account_take_name(account);
	take_new_nodes(account);
	for (u32 id = 1; counted & TRACE_STACK_KINDS && id < account->nodes->len; id++)
		take_node(account, id, now_ns, last);

	/* Read between the counts and the latencies, so that no call that ends just now is missed.
	 */
	g_autoptr(GArray) open_calls =
		counted & TRACE_CALLS && last ? copy_open_calls(account) : NULL;

	if (counted & TRACE_CALLS)
		take_tallies(account, now_ns, last);
	if (open_calls)
		take_unfinished_calls(account, open_calls, now_ns);
	take_lines(account, now_ns);
	if (counted & TRACE_OBJECTS) {
		take_sites(account);
		shortfalls_add_notes(recording, account->segment->notes);
	}
	for (enum segment_loss loss = 0; loss < SEGMENT_LOSSES; loss++)
		shortfalls_add(recording, loss,
			       growth(&account->losses[loss], account->segment->losses[loss]));
	if (last)
		account_end_imports(account, now_ns);
	account->looked_ns = now_ns;
}
