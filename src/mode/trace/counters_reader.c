/* Reads the counters. It keeps each row's last value, and adds the growth to the recording. */
#include "mode/trace/counters_reader.h"

#include "base/procfs.h"
#include "recording/trace_losses.h"
#include "runtime/runtime.h"

#define STORE_DELAY_NS 100000000

/* Copies a row. The barrier stops the compiler from reading the shared memory a second time. */
#define ROW(reader, table, index)                                                                  \
	({                                                                                         \
		typeof(*(reader)->shm->table) copy = (reader)->shm->table[index];                  \
		__asm__ volatile("" : "+m"(copy));                                                 \
		copy;                                                                              \
	})
#define COUNT(reader, table)                                                                       \
	smaller(__atomic_load_n(&(reader)->shm->counts.table, __ATOMIC_ACQUIRE),                   \
		G_N_ELEMENTS((reader)->shm->table))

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

struct counters_reader *counters_reader_new(struct trace_context *trace_context,
					    struct shared_memory *shm, pid_t pid, pid_t own_pid)
{
	struct counters_reader reader = {
		.trace_context = trace_context,
		.shm = shm,
		.pid = pid,
		.own_pid = own_pid,
		.tids = g_hash_table_new(NULL, NULL),
		.frames = g_array_new(false, true, sizeof(uint32_t)),
		.nodes = g_array_new(false, true, sizeof(struct seen_node)),
		.total_times = g_array_new(false, true, sizeof(uint64_t)),
		.latencies = g_ptr_array_new_with_free_func(g_free),
		.untimed = g_array_new(false, true, sizeof(int64_t)),
		.lines = g_array_new(false, true, sizeof(struct seen_pair)),
		.sites = g_array_new(false, true, sizeof(struct seen_pair)),
		.imports = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};

	g_array_set_size(reader.nodes, 1);
	return g_memdup2(&reader, sizeof(reader));
}

void counters_reader_free(struct counters_reader *reader)
{
	g_hash_table_unref(reader->tids);
	g_array_unref(reader->frames);
	g_array_unref(reader->nodes);
	g_array_unref(reader->total_times);
	g_ptr_array_unref(reader->latencies);
	g_array_unref(reader->untimed);
	g_array_unref(reader->lines);
	g_array_unref(reader->sites);
	g_hash_table_unref(reader->imports);
	g_free(reader);
}

pid_t counters_reader_tid(struct counters_reader *reader, u32 own_tid)
{
	pid_t tid = (pid_t)(own_tid & G_MAXINT32);

	if (tid == reader->own_pid)
		return reader->pid;
	if (reader->own_pid == reader->pid || !tid)
		return tid;
	if (!g_hash_table_contains(reader->tids, GINT_TO_POINTER(tid))) {
		g_autoptr(GArray) threads = procfs_threads(reader->pid);

		/* A thread that has exited has no id in our PID namespace, and stays 0. */
		g_hash_table_insert(reader->tids, GINT_TO_POINTER(tid), NULL);
		for (guint index = 0; index < threads->len; index++)
			g_hash_table_insert(reader->tids,
					    GINT_TO_POINTER(procfs_namespace_tid(
						    g_array_index(threads, pid_t, index))),
					    GINT_TO_POINTER(g_array_index(threads, pid_t, index)));
	}
	return GPOINTER_TO_INT(g_hash_table_lookup(reader->tids, GINT_TO_POINTER(tid)));
}

void counters_reader_watch_threads(struct counters_reader *reader)
{
	struct pipeline *pipeline = reader->trace_context->pipeline;
	u32 count = COUNT(reader, threads);

	/* Row 0 is unused. A process that has one thread and soon ends is not worth reading. */
	if (count <= MAX(reader->watched_threads, 2))
		return;
	pipeline_read_mappings(pipeline, reader->pid);
	for (; reader->watched_threads < count; reader->watched_threads++) {
		pid_t tid = counters_reader_tid(reader,
						ROW(reader, threads, reader->watched_threads).tid);

		thread_names_watch(pipeline->thread_names, reader->pid, tid, false);
	}
}

const struct language *counters_reader_language(const struct counters_reader *reader)
{
	const struct runtime_type *type = runtime_type_of(reader->shm->runtime);

	return type ? type->language : NULL;
}

/* Returns NULL for no text. The caller frees the result. */
static char *text_at(const struct counters_reader *reader, u32 offset)
{
	return offset && offset < SHM_TEXT_BYTES
		       ? g_strndup(reader->shm->text + offset,
				   MIN(SHM_STRING_MAX_BYTES, SHM_TEXT_BYTES - offset))
		       : NULL;
}

/* Adds a symbol's frame. With a `line`, the frame has only the file and line, and no name. */
static uint32_t name_symbol(struct counters_reader *reader, u32 id, u32 line)
{
	struct shm_symbol symbol = ROW(reader, symbols, id);
	struct trace_context *trace_context = reader->trace_context;
	enum runtime_id runtime = reader->shm->runtime;
	g_autofree char *name = text_at(reader, symbol.name), *file = text_at(reader, symbol.file);
	g_autofree char *path = text_at(reader, symbol.path);
	struct frame frame = { .name = line ? "" : name ?: FRAME_NAME_UNKNOWN,
			       .file = runtime_shown_path(runtime, file, trace_context->directory),
			       .path = path,
			       .line = line ?: symbol.line,
			       .language = counters_reader_language(reader), .kind = FRAME_SCRIPT };

	if (symbol.kind == SYMBOL_TRUNCATED)
		frame = (struct frame){ FRAME_NAME_TRUNCATED, .kind = FRAME_MARKER,
					.flags = FRAME_CUTS_SCRIPT };
	if (symbol.kind == SYMBOL_MODULE && name)
		frame.name = runtime_shown_path(RUNTIME_NONE, name, trace_context->directory);
	sources_want(trace_context->sources, reader->pid, path);
	return recording_add_frame(trace_context->recording, &frame);
}

uint32_t counters_reader_frame(struct counters_reader *reader, u32 symbol)
{
	if (symbol >= COUNT(reader, symbols))
		return COUNTERS_READER_NONE;
	if (symbol >= reader->frames->len)
		g_array_set_size(reader->frames, symbol + 1);

	uint32_t *known = &g_array_index(reader->frames, uint32_t, symbol);

	*known = *known ?: 1 + name_symbol(reader, symbol, 0);
	return *known - 1;
}

static struct seen_node *node_at(const struct counters_reader *reader, u32 node)
{
	return &g_array_index(reader->nodes, struct seen_node, node);
}

static void take_new_nodes(struct counters_reader *reader)
{
	for (u32 id = reader->nodes->len, count = COUNT(reader, nodes); id < count; id++) {
		struct shm_node node = ROW(reader, nodes, id);
		struct seen_node seen = { STACK_EMPTY, node.symbol % SHM_THREADS };
		u32 symbol = node.symbol & ~NODE_START_UNSEEN;
		uint32_t frame = node.parent ? counters_reader_frame(reader, symbol) : 0;

		if (node.parent >= id || frame == COUNTERS_READER_NONE) {
			trace_losses_add(reader->trace_context->recording, TRACE_LOSS_DAMAGED, 1);
		} else if (node.parent) {
			seen.symbol = symbol;
			seen.start_is_unseen = node.symbol & NODE_START_UNSEEN;
			seen.thread = node_at(reader, node.parent)->thread;
			seen.stack =
				recording_add_stack(reader->trace_context->recording,
						    node_at(reader, node.parent)->stack, frame);
		}
		g_array_append_val(reader->nodes, seen);
	}
}

uint32_t counters_reader_stack(struct counters_reader *reader, u32 node)
{
	if (node >= reader->nodes->len)
		take_new_nodes(reader);
	return node < reader->nodes->len ? node_at(reader, node)->stack : COUNTERS_READER_NONE;
}

/* A counter's growth. A value that has shrunk or is absurd was torn or overwritten: ignore it. */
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

#define SUMS(reader, table, type, ...)                                                             \
	({                                                                                         \
		struct trace *trace = &(reader)->trace_context->recording->trace;                  \
		guint row_index = trace_find_row(trace, table, &(struct type){ __VA_ARGS__ });     \
		TRACE_ROW(trace, table, type, row_index);                                          \
	})

enum trace_kind counters_reader_graphed_kind(const struct shim_options *options)
{
	return options->counted & TRACE_STACK_KINDS ? TRACE_CALLS
	       : options->counted & TRACE_IMPORTS   ? TRACE_IMPORTS
	       : options->counted & TRACE_GC	    ? TRACE_GC
						    : TRACE_OBJECTS;
}

void counters_reader_add_sample(struct counters_reader *reader, enum trace_kind kind, pid_t tid,
				const char *name, uint32_t stack, uint64_t time_ns, uint64_t count)
{
	struct recording *recording = reader->trace_context->recording;
	uint64_t slice_ns = recording->metadata.slice_ns;
	char copy[COMM_BYTES + 1] = "";

	count = MIN(count, RECORDING_COUNT_MAX - recording->reported);
	if (!count || kind != counters_reader_graphed_kind(reader->trace_context->options))
		return;
	memcpy(copy, name ?: reader->shm->threads[1].name, COMM_BYTES);
	time_ns = MIN(time_ns, recording->metadata.duration_ns);

	struct pipeline *pipeline = reader->trace_context->pipeline;
	struct thread thread = { copy, reader->pid, tid, .process = reader->process };

	if (pipeline)
		thread.script_name =
			thread_names_get(pipeline->thread_names, reader->pid, tid, copy);
	recording_add_sample(recording,
			     &(struct sample){ slice_ns ? time_ns / slice_ns * slice_ns : 0,
					       recording_add_thread(recording, &thread), stack,
					       count });
}

static int64_t *untimed_calls(struct counters_reader *reader, u32 symbol)
{
	g_array_set_size(reader->untimed, MAX(reader->untimed->len, symbol + 1));
	return &g_array_index(reader->untimed, int64_t, symbol);
}

static void add_calls(struct counters_reader *reader, const struct seen_node *node, int64_t calls,
		      int64_t self_ns)
{
	const struct recording *recording = reader->trace_context->recording;
	const struct stack *stack = recording_stack(recording, node->stack);
	int64_t caller = stack->caller == STACK_EMPTY
				 ? TRACE_UNKNOWN
				 : (int64_t)recording_stack(recording, stack->caller)->frame;
	struct call_row *function = SUMS(reader, TABLE_CALLS, call_row, stack->frame);

	add(&function->calls, calls);
	add(&function->self_ns, self_ns);
	add(&function->earlier_self_ns, node->start_is_unseen ? self_ns : 0);
	add(untimed_calls(reader, node->symbol), calls);

	struct caller_row *edge = SUMS(reader, TABLE_CALLERS, caller_row, stack->frame, caller);

	add(&edge->calls, calls);
	add(&edge->self_ns, self_ns);
}

static void take_node(struct counters_reader *reader, u32 id, uint64_t now_ns, bool last)
{
	struct seen_node *seen = node_at(reader, id);
	struct shm_node node = ROW(reader, nodes, id);
	const struct shm_thread *thread = &reader->shm->threads[seen->thread];

	/*
	 * The shim adds time only at a thread's next event, which may be far off, so add it here.
	 * Stop short of the present, since the shim may be about to store it.
	 */
	uint64_t until_ns = last ? now_ns : now_ns - MIN(now_ns, STORE_DELAY_NS);

	if (thread->node == id)
		node.self_ns += until_ns - MIN(until_ns, thread->since_ns);

	int64_t calls = growth(&seen->calls, node.calls),
		self_ns = growth(&seen->self_ns, node.self_ns);

	if (seen->stack == STACK_EMPTY || !(calls | self_ns))
		return;
	if (reader->trace_context->options->counted & TRACE_CALLS)
		add_calls(reader, seen, calls, self_ns);
	/* The time was spent since the previous read. */
	counters_reader_add_sample(reader, TRACE_CALLS, counters_reader_tid(reader, thread->tid),
				   thread->name, seen->stack, reader->last_read_ns, self_ns);
}

static void add_latency(struct counters_reader *reader, int64_t frame, int bucket, int64_t calls)
{
	add(&SUMS(reader, TABLE_LATENCIES, latency_row, frame, 1LL << bucket >> 1)->calls, calls);
}

static void take_latency(struct counters_reader *reader, u32 symbol, struct call_row *function)
{
	struct shm_latency latency = ROW(reader, latencies, symbol);

	if (symbol >= reader->latencies->len)
		g_ptr_array_set_size(reader->latencies, (int)symbol + 1);

	uint64_t *seen = reader->latencies->pdata[symbol] ?: g_new0(uint64_t, SHM_BUCKETS);

	reader->latencies->pdata[symbol] = seen;
	function->max_ns = MAX(function->max_ns, (int64_t)MIN(latency.max_ns, RECORDING_COUNT_MAX));
	for (int bucket = 0; bucket < SHM_BUCKETS; bucket++) {
		int64_t calls = growth(&seen[bucket], latency.buckets[bucket]);

		if (!calls)
			continue;
		add_latency(reader, function->frame, bucket, calls);

		int64_t *untimed = untimed_calls(reader, symbol);

		*untimed = MAX(*untimed - calls, -(int64_t)RECORDING_COUNT_MAX);
	}
}

static void take_total_times(struct counters_reader *reader, uint64_t now_ns, bool last)
{
	g_array_set_size(reader->total_times, MAX(reader->total_times->len, COUNT(reader, totals)));
	for (u32 id = 1; id < reader->total_times->len; id++) {
		struct shm_total row = ROW(reader, totals, id);
		int64_t total_ns = growth(&g_array_index(reader->total_times, uint64_t, id),
					  stopwatch_read(row.stopwatch, now_ns));
		uint32_t frame = total_ns || (last && row.stopwatch)
					 ? counters_reader_frame(reader, row.symbol)
					 : COUNTERS_READER_NONE;

		if (frame == COUNTERS_READER_NONE)
			continue;

		struct call_row *function = SUMS(reader, TABLE_CALLS, call_row, frame);

		add(&function->total_ns, total_ns);
		take_latency(reader, row.symbol, function);
	}
}

static void add_unfinished_call(struct counters_reader *reader, const struct shm_call *call,
				uint64_t now_ns)
{
	struct recording *recording = reader->trace_context->recording;
	const struct seen_node *node = node_at(reader, call->node);
	struct call_row *function =
		SUMS(reader, TABLE_CALLS, call_row, recording_stack(recording, node->stack)->frame);
	int64_t start_ns = (int64_t)MIN(call->start_ns, now_ns),
		span_ns = (int64_t)now_ns - start_ns;
	/* A thread may have begun a call just after the clock was read. */
	int64_t length_ns =
		(int64_t)MIN(stopwatch_read(call->stopwatch, now_ns), (uint64_t)span_ns);
	/* A call in a suspended fiber lasted only as long as it ran. */
	int64_t slice_ns = call->stopwatch & 1 ? span_ns : length_ns;

	add(&function->unfinished, 1);
	function->max_ns = MAX(function->max_ns, length_ns);
	add_latency(reader, function->frame,
		    MIN(length_ns ? (int)g_bit_storage(length_ns) : 0, SHM_BUCKETS - 1), 1);
	if (reader->trace_context->options->min_slice_ns != SHIM_NO_SLICES &&
	    (uint64_t)slice_ns >= recording->metadata.min_slice_ns)
		g_array_append_vals(
			recording->trace.tables[TABLE_SLICES],
			&(struct slice_row){ reader->pid, counters_reader_tid(reader, call->tid),
					     start_ns, slice_ns, call->fiber, node->stack, true },
			1);
}

static int compare_starts(const void *one, const void *other)
{
	const struct shm_call *first = one, *second = other;

	return (first->start_ns < second->start_ns) - (first->start_ns > second->start_ns);
}

/* Sorted with the innermost call first, since slices are kept in the order in which they end. */
static GArray *copy_open_calls(const struct counters_reader *reader)
{
	GArray *calls = g_array_new(false, false, sizeof(struct shm_call));

	for (u32 id = 1, count = COUNT(reader, calls); id < count; id++) {
		struct shm_call call = ROW(reader, calls, id);

		if (call.node < reader->nodes->len &&
		    node_at(reader, call.node)->stack != STACK_EMPTY)
			g_array_append_val(calls, call);
	}
	g_array_sort(calls, compare_starts);
	return calls;
}

/*
 * Ends the calls that were counted but have not returned. The process may have been stopped in the
 * middle of an event, so this takes no more calls than are missing from the latency histogram.
 */
static void take_unfinished_calls(struct counters_reader *reader, const GArray *calls,
				  uint64_t now_ns)
{
	for (guint index = 0; index < calls->len; index++) {
		const struct shm_call *call = &g_array_index(calls, struct shm_call, index);
		int64_t *untimed = untimed_calls(reader, node_at(reader, call->node)->symbol);

		if (*untimed > 0) {
			--*untimed;
			add_unfinished_call(reader, call, now_ns);
		}
	}
	for (u32 symbol = 0; symbol < reader->untimed->len; symbol++) {
		int64_t left = *untimed_calls(reader, symbol);
		uint32_t frame =
			left > 0 ? counters_reader_frame(reader, symbol) : COUNTERS_READER_NONE;

		if (frame == COUNTERS_READER_NONE)
			continue;
		add(&SUMS(reader, TABLE_CALLS, call_row, frame)->unfinished, left);
		trace_losses_add(reader->trace_context->recording, TRACE_LOSS_UNTIMED_CALLS, left);
	}
}

/* A line on which a block or a lambda begins belongs to the function around it. */
static void name_function_of_line(struct recording *recording, struct line_row *row,
				  const struct frame *function)
{
	if (!row->function || function->line != recording_frame(recording, row->frame)->line)
		row->function = recording_string(recording, function->name);
}

static void take_lines(struct counters_reader *reader, uint64_t now_ns)
{
	g_array_set_size(reader->lines, MAX(reader->lines->len, COUNT(reader, lines)));
	for (u32 id = 1; id < reader->lines->len; id++) {
		struct shm_line line = ROW(reader, lines, id);
		struct seen_pair *seen = &g_array_index(reader->lines, struct seen_pair, id);
		int64_t hits = growth(&seen->first, line.hits);
		int64_t total_ns = growth(&seen->second, stopwatch_read(line.stopwatch, now_ns));

		if (!(hits | total_ns) || !line.line || line.symbol >= COUNT(reader, symbols))
			continue;

		struct line_row *row = SUMS(reader, TABLE_LINES, line_row,
					    name_symbol(reader, line.symbol, line.line));
		struct recording *recording = reader->trace_context->recording;
		uint32_t id_of_function = counters_reader_frame(reader, line.symbol);

		if (id_of_function != COUNTERS_READER_NONE)
			name_function_of_line(recording, row,
					      recording_frame(recording, id_of_function));
		add(&row->hits, hits);
		add(&row->total_ns, total_ns);
	}
}

static void take_sites(struct counters_reader *reader)
{
	struct recording *recording = reader->trace_context->recording;

	g_array_set_size(reader->sites, MAX(reader->sites->len, COUNT(reader, sites)));
	for (u32 id = 1; id < reader->sites->len; id++) {
		struct shm_site site = ROW(reader, sites, id);
		struct seen_pair *seen = &g_array_index(reader->sites, struct seen_pair, id);
		int64_t created = growth(&seen->first, site.created),
			freed = growth(&seen->second, site.freed);
		uint32_t class = created | freed ? counters_reader_frame(reader, site.class)
						 : COUNTERS_READER_NONE;
		uint32_t place = site.place ? counters_reader_frame(reader, site.place)
					    : COUNTERS_READER_NONE;

		if (class == COUNTERS_READER_NONE)
			continue;

		struct site_row *row =
			SUMS(reader, TABLE_SITES, site_row, recording_frame(recording, class)->name,
			     place == COUNTERS_READER_NONE ? TRACE_UNKNOWN : (int64_t)place);
		uint32_t stack = place == COUNTERS_READER_NONE
					 ? STACK_EMPTY
					 : recording_add_stack(recording, STACK_EMPTY, place);

		add(&row->created, created);
		if (reader->shm->notes & NOTE_NO_FREES)
			row->freed = TRACE_UNKNOWN;
		else if (row->freed != TRACE_UNKNOWN)
			add(&row->freed, freed);
		counters_reader_add_sample(reader, TRACE_OBJECTS, reader->pid, NULL,
					   recording_add_stack(recording, stack, class),
					   reader->last_read_ns, created);
	}
}

void counters_reader_take_name(struct counters_reader *reader)
{
	if (reader->is_named || !__atomic_load_n(reader->shm->runtime_name, __ATOMIC_ACQUIRE))
		return;

	g_autofree char *runtime =
		g_strndup(reader->shm->runtime_name, sizeof(reader->shm->runtime_name));

	recording_add_runtime(reader->trace_context->recording, runtime);
	reader->is_named = true;
}

void counters_reader_take_counts(struct counters_reader *reader, uint64_t now_ns, bool last)
{
	struct recording *recording = reader->trace_context->recording;
	unsigned int counted = reader->trace_context->options->counted;

	counters_reader_take_name(reader);
	take_new_nodes(reader);
	for (u32 id = 1; counted & TRACE_STACK_KINDS && id < reader->nodes->len; id++)
		take_node(reader, id, now_ns, last);

	/* Read between the counts and the latencies, so that a call ending now is not missed. */
	g_autoptr(GArray) open_calls =
		counted & TRACE_CALLS && last ? copy_open_calls(reader) : NULL;

	if (counted & TRACE_CALLS)
		take_total_times(reader, now_ns, last);
	if (open_calls)
		take_unfinished_calls(reader, open_calls, now_ns);
	take_lines(reader, now_ns);
	if (counted & TRACE_OBJECTS) {
		take_sites(reader);
		trace_losses_add_notes(recording, reader->shm->notes);
	}
	for (enum shm_loss loss = 0; loss < SHM_LOSSES; loss++)
		trace_losses_add(recording, loss,
				 growth(&reader->losses[loss], reader->shm->losses[loss]));
	if (last)
		counters_reader_end_imports(reader, now_ns);
	reader->last_read_ns = now_ns;
}
