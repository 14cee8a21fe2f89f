/* The timeline mode: fills the recording's timeline from the threads' times, by interval. */
#include "mode/modes.h"
#include "mode/thread_entry.h"
#include "mode/waits.h"

G_STATIC_ASSERT((int)THREAD_STATES == ACTIVITIES && (int)THREAD_INTERPRETER_LOCK == ACTIVITY_GIL &&
		(int)THREAD_IO == ACTIVITY_IO);

/* A thread, as of the last interval. */
struct track {
	uint32_t lifetime;
	pid_t tid;
	u64 read_bytes, write_bytes;
	bool is_counted, has_ended, has_entry;
};

struct timeline_mode {
	uint64_t interval_ns, min_wait_ns;
	struct pipeline *pipeline;
	struct timeline *timeline;
	struct waits waits;
	GHashTable *tracks; /* by the kernel's id for the thread, which is never reused */
	GHashTable *by_tid;
	u64 last_ns, next_ns; /* the ends of the last interval and of this one */
	/* Of this interval. */
	GArray *threads; /* of struct thread_times */
	GTree *rows; /* of struct interval, in the order of their pids */
};

static struct thread_lifetime *change_lifetime(struct timeline_mode *mode,
					       const struct track *track)
{
	struct thread_lifetime *lifetime = timeline_lifetime(mode->timeline, track->lifetime);

	lifetime->update = mode->timeline->updates;
	return lifetime;
}

static void set_entry(struct timeline_mode *mode, struct track *track, struct thread_entry entry)
{
	if (entry.name && !track->has_entry)
		change_lifetime(mode, track)->entry = entry.name;
	track->has_entry |= entry.is_final;
}

/* Adds the thread if it is new. */
static struct track *track_of(struct timeline_mode *mode, u64 thread, pid_t pid, pid_t tid)
{
	struct track *track = g_hash_table_lookup(mode->tracks, GSIZE_TO_POINTER(thread));

	if (track)
		return track;

	u64 time_ns = mode->last_ns - mode->pipeline->start_ns;
	struct thread_lifetime lifetime = {
		pid, tid, "", NULL, time_ns, time_ns, .update = mode->timeline->updates
	};

	track = g_memdup2(&(struct track){ mode->timeline->lifetimes->len, tid }, sizeof(*track));
	g_array_append_val(mode->timeline->lifetimes, lifetime);
	g_hash_table_insert(mode->tracks, GSIZE_TO_POINTER(thread), track);
	g_hash_table_insert(mode->by_tid, GINT_TO_POINTER(tid), track);
	if (pid == tid)
		set_entry(mode, track, (struct thread_entry){ "main", true });
	return track;
}

/* These two look for the function that a thread was started with. */
static void find_entry_in_descriptor(struct timeline_mode *mode, struct track *track,
				     const struct record_header *record, const u64 *window)
{
	struct pipeline *pipeline = mode->pipeline;
	const struct process *process = process_table_get(pipeline->processes, (pid_t)record->pid);

	set_entry(mode, track,
		  thread_entry_from_descriptor(pipeline->symbolizer, pipeline->recording,
					       process_image_at(process, record->time_ns), window));
}

static void find_entry_in_stack(struct timeline_mode *mode, pid_t tid, uint32_t stack)
{
	struct track *track = g_hash_table_lookup(mode->by_tid, GINT_TO_POINTER(tid));

	if (track && !track->has_entry)
		set_entry(mode, track, thread_entry_from_stack(mode->pipeline->recording, stack));
}

static void take_new_thread(struct timeline_mode *mode, const struct thread_record *record)
{
	find_entry_in_descriptor(
		mode, track_of(mode, record->thread, (pid_t)record->header.pid, (pid_t)record->tid),
		&record->header, record->window);
}

static void take_snapshot(struct timeline_mode *mode, const struct thread_snapshot *snapshot)
{
	u64 thread = snapshot->thread.thread;
	pid_t tid = (pid_t)snapshot->sample.key.tid;
	struct track *track =
		thread ? track_of(mode, thread, (pid_t)snapshot->header.pid, tid) : NULL;

	if (!track || track->has_entry)
		return;
	if (snapshot->has_window && !timeline_lifetime(mode->timeline, track->lifetime)->entry)
		find_entry_in_descriptor(mode, track, &snapshot->header, snapshot->window);
	if (snapshot->has_stack)
		find_entry_in_stack(mode, tid, waits_listed_stack(&mode->waits, thread));
}

static void add_wait(void *state, const struct wait_record *record, struct thread_wait *wait,
		     enum capture_loss loss)
{
	struct timeline_mode *mode = state;

	wait->lifetime =
		track_of(mode, record->thread, (pid_t)record->header.pid, (pid_t)record->tid)
			->lifetime;
	find_entry_in_stack(mode, (pid_t)record->tid, wait->stack);
	find_entry_in_stack(mode, wait->waker_tid, wait->waker_stack);
	if (wait->end_ns - wait->start_ns >= mode->timeline->min_wait_ns)
		losses_add(mode->pipeline->recording, loss, 1);
	timeline_add_wait(mode->timeline, wait);
}

static int compare_pids(const void *one, const void *other, void *unused)
{
	return GPOINTER_TO_INT(one) - GPOINTER_TO_INT(other);
}

static GTree *new_rows(void)
{
	return g_tree_new_full(compare_pids, NULL, NULL, g_free);
}

static struct interval *row_of(struct timeline_mode *mode, u32 pid)
{
	struct interval *row = g_tree_lookup(mode->rows, GUINT_TO_POINTER(pid));

	if (!row) {
		row = g_memdup2(&(struct interval){ .pid = (pid_t)pid }, sizeof(*row));
		g_tree_insert(mode->rows, GUINT_TO_POINTER(pid), row);
	}
	return row;
}

static void take_usage(struct timeline_mode *mode, const struct usage_record *usage)
{
	struct interval *row = row_of(mode, usage->header.pid);

	row->io_ns += usage->io_ns;
	row->virtual_bytes = usage->memory.virtual_bytes;
	row->data_bytes = usage->memory.data_bytes;
	row->rss_bytes = usage->memory.rss_bytes;
}

static u64 advance(u64 *last, u64 now)
{
	u64 step = now > *last ? now - *last : 0;

	*last += step;
	return step;
}

static void count_thread(struct timeline_mode *mode, const struct thread_times *times, u64 now_ns)
{
	struct track *track = track_of(mode, times->id, (pid_t)times->pid, (pid_t)times->tid);

	if (track->has_ended)
		return;

	struct interval *row = row_of(mode, times->pid);
	struct thread_lifetime *lifetime = change_lifetime(mode, track);
	u64 start_ns = mode->pipeline->start_ns;
	u64 end_ns = times->state == THREAD_ENDED ? times->since_ns : MAX(now_ns, times->since_ns);
	g_autofree char *name = g_strndup(times->comm, COMM_BYTES);

	if (!track->is_counted)
		lifetime->start_ns = lifetime->end_ns = MAX(times->start_ns, start_ns) - start_ns;

	struct thread_span span = { lifetime->end_ns, .lifetime = track->lifetime };

	/* A map entry can change while it is read, so a span is the growth of its totals. */
	for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
		u64 total_ns = times->state_ns[activity] +
			       (times->state == activity ? end_ns - times->since_ns : 0);

		span.ns[activity] =
			total_ns > lifetime->ns[activity] ? total_ns - lifetime->ns[activity] : 0;
		lifetime->ns[activity] = total_ns;
	}
	lifetime->end_ns = MAX(lifetime->end_ns, end_ns - start_ns);
	lifetime->name = recording_string(mode->pipeline->recording, name);
	lifetime->tid = (pid_t)times->tid;
	timeline_add_span(mode->timeline, &span);
	row->running_ns += span.ns[ACTIVITY_RUNNING];
	row->read_bytes += advance(&track->read_bytes, times->read_bytes - times->read_base);
	row->write_bytes += advance(&track->write_bytes, times->write_bytes - times->write_base);
	row->threads++;
	track->is_counted = true;
	track->has_ended = times->state == THREAD_ENDED;
}

/* One interval after a thread's exit, all its records have been handled. */
static gboolean forget_if_ended(void *id, void *pointer, void *by_tid)
{
	const struct track *track = pointer;

	if (track->has_ended && g_hash_table_lookup(by_tid, GINT_TO_POINTER(track->tid)) == track)
		g_hash_table_remove(by_tid, GINT_TO_POINTER(track->tid));
	return track->has_ended;
}

static void end_interval(struct timeline_mode *mode, u64 now_ns)
{
	struct pipeline *pipeline = mode->pipeline;

	now_ns = MAX(now_ns, mode->last_ns + 1);
	g_hash_table_foreach_remove(mode->tracks, forget_if_ended, mode->by_tid);
	for (guint index = 0; index < mode->threads->len; index++)
		count_thread(mode, &g_array_index(mode->threads, struct thread_times, index),
			     now_ns);
	for (GTreeNode *node = g_tree_node_first(mode->rows); node; node = g_tree_node_next(node)) {
		struct interval *row = g_tree_node_value(node);

		row->time_ns = mode->last_ns - pipeline->start_ns;
		row->length_ns = now_ns - mode->last_ns;
		row->io_ns = MIN(row->io_ns, row->length_ns);
		if (row->threads)
			g_array_append_vals(mode->timeline->intervals, row, 1);
	}
	g_array_set_size(mode->threads, 0);
	g_tree_unref(mode->rows);
	mode->rows = new_rows();
	mode->last_ns = now_ns;
	/* The timeline raises this threshold by itself, to limit its size. */
	pipeline->recording->metadata.min_wait_ns = mode->timeline->min_wait_ns;
	BACKEND_CALL(pipeline->backend, set_min_wait, mode->timeline->min_wait_ns);
}

static void on_record(void *state, const struct record_header *record, size_t size)
{
	const struct thread_times_record *times = (const void *)record;
	const struct threads_read_record *read = (const void *)record;
	struct timeline_mode *mode = state;

	waits_take(&mode->waits, record);
	switch (record->type) {
	case RECORD_THREAD:
		take_new_thread(mode, (const void *)record);
		break;
	case RECORD_THREAD_SNAPSHOT:
		take_snapshot(mode, (const void *)record);
		break;
	case RECORD_USAGE:
		take_usage(mode, (const void *)record);
		break;
	case RECORD_THREAD_TIMES:
		/* A thread that has ended is reported only once. */
		if (times->occasion != THREADS_POLLED || times->times.state == THREAD_ENDED)
			g_array_append_vals(mode->threads, &times->times, 1);
		break;
	case RECORD_THREADS_READ:
		if (read->occasion != THREADS_POLLED)
			end_interval(mode, record->time_ns);
		break;
	}
}

static void on_sample(void *state, const struct count_key *key, struct resolved_stack stack,
		      u64 weight)
{
	find_entry_in_stack(state, (pid_t)key->tid, stack.stack);
}

static void configure(void *state, struct backend_config *config)
{
	waits_configure(config, ((struct timeline_mode *)state)->min_wait_ns, true);
	config->features |= FEATURE_TIMELINE;
}

static bool open_timeline(void *state, struct pipeline *pipeline, GError **error)
{
	struct timeline_mode *mode = state;

	mode->pipeline = pipeline;
	mode->timeline = &pipeline->recording->timeline;
	waits_init(&mode->waits, pipeline, add_wait, mode);
	return true;
}

static void start(void *state)
{
	struct timeline_mode *mode = state;

	mode->last_ns = mode->pipeline->start_ns;
	mode->next_ns = mode->last_ns + mode->interval_ns;
}

static void prepare_wait(void *state, struct poll_set *set)
{
	poll_set_limit(set, ((struct timeline_mode *)state)->next_ns);
}

static void step(void *state)
{
	struct timeline_mode *mode = state;
	u64 now_ns = pipeline_now_ns(mode->pipeline);

	if (now_ns < mode->next_ns)
		return;
	/* If this step is late, the intervals that it missed are merged into one. */
	mode->next_ns += ((now_ns - mode->next_ns) / mode->interval_ns + 1) * mode->interval_ns;
	BACKEND_CALL(mode->pipeline->backend, read_threads, THREADS_AT_INTERVAL);
}

static void collect(void *state)
{
	const struct timeline_mode *mode = state;
	struct pipeline *pipeline = mode->pipeline;

	/* During a long interval, exited threads would fill the BPF map. */
	if (!pipeline->has_stopped && mode->interval_ns > pipeline->collect_interval_ns)
		BACKEND_CALL(pipeline->backend, read_threads, THREADS_POLLED);
	/* A wait that was dropped still counts in its thread's time. */
	losses_add(pipeline->recording, EVENTS_WAITS_DROPPED,
		   pipeline->totals.waits_dropped - pipeline->previous_totals.waits_dropped);
}

static void free_timeline(void *state)
{
	struct timeline_mode *mode = state;

	waits_clear(&mode->waits);
	g_hash_table_unref(mode->by_tid);
	g_hash_table_unref(mode->tracks);
	g_array_unref(mode->threads);
	g_tree_unref(mode->rows);
	g_free(mode);
}

struct mode timeline_mode_new(uint64_t interval_ns, uint64_t min_wait_ns)
{
	static const struct mode_ops ops = { .configure = configure,
					     .open = open_timeline,
					     .start = start,
					     .on_sample = on_sample,
					     .on_record = on_record,
					     .prepare_wait = prepare_wait,
					     .step = step,
					     .collect = collect,
					     .free = free_timeline };
	struct timeline_mode mode = { .interval_ns = interval_ns,
				      .min_wait_ns = min_wait_ns,
				      .tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
				      .by_tid = g_hash_table_new(NULL, NULL),
				      .threads = g_array_new(false, false,
							     sizeof(struct thread_times)),
				      .rows = new_rows() };

	return (struct mode){ &ops, g_memdup2(&mode, sizeof(mode)) };
}
