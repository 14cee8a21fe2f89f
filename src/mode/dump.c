/* The dump mode. A blocked thread's stack is read directly; a running thread is sampled. */
#include "base/clock.h"
#include "mode/modes.h"
#include "mode/waits.h"

#define TIMEOUT_NS NS_PER_SECOND
#define ROUND_US 2000

struct dump {
	struct pipeline *pipeline;
	uint64_t period_ns;
	bool *is_done;
	bool is_listing; /* in the first round, which decides what threads the dump has */
	bool saw_missing; /* this round has listed a thread that still has no stack */
	GHashTable *missing; /* tid -> 1 + the index of its lifetime */
};

static void configure(void *state, struct backend_config *config)
{
	config->features |= FEATURE_TIMER | FEATURE_DUMP;
	config->period_ns = ((struct dump *)state)->period_ns;
}

static bool open_dump(void *state, struct pipeline *pipeline, GError **error)
{
	((struct dump *)state)->pipeline = pipeline;
	return true;
}

static bool is_missing(void *state, pid_t tid)
{
	return g_hash_table_contains(((struct dump *)state)->missing, GINT_TO_POINTER(tid));
}

/* Threads are read one after another, so a lock can change hands. The latest holder is shown. */
static void set_lock_holder(const struct timeline *timeline, struct thread_lifetime *holder,
			    uint32_t lock_id)
{
	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		struct thread_lifetime *other = timeline_lifetime(timeline, index);

		if (other->pid == holder->pid && other->lock_id == lock_id)
			other->holds_gil = false;
	}
	holder->holds_gil = true;
	holder->lock_id = lock_id;
}

/* The thread must be in `missing`. */
static void add_stack(struct dump *dump, pid_t tid, enum thread_state state, u32 awaited,
		      struct resolved_stack stack)
{
	struct recording *recording = dump->pipeline->recording;
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(dump->missing, GINT_TO_POINTER(tid)));
	struct thread_lifetime *lifetime = timeline_lifetime(&recording->timeline, number - 1);
	struct process_info process =
		process_describe(process_table_get(dump->pipeline->processes, lifetime->pid));
	struct thread thread = { lifetime->name, lifetime->pid, tid, .process = &process };

	lifetime->stack = stack.stack;
	lifetime->awaited = waits_awaited(awaited);
	lifetime->activity = stack.lock == LOCK_AWAITED && state == THREAD_SLEEPING
				     ? ACTIVITY_GIL
				     : (enum activity)state;
	if (stack.lock == LOCK_HELD)
		set_lock_holder(&recording->timeline, lifetime, stack.lock_id);
	recording_add_sample(
		recording,
		&(struct sample){ 0, recording_add_thread(recording, &thread), stack.stack, 1 });
	losses_add(recording, stack.loss, 1);
	g_hash_table_remove(dump->missing, GINT_TO_POINTER(tid));
}

static void on_sample(void *state, const struct count_key *key, struct resolved_stack stack,
		      u64 weight)
{
	/* If the interpreter's frames were changing, wait for a later sample that is complete. */
	if (is_missing(state, (pid_t)key->tid) && stack.loss != PARTIAL_SCRIPT_CHANGING)
		add_stack(state, (pid_t)key->tid, THREAD_RUNNING, 0, stack);
}

static void add_thread(struct dump *dump, const struct thread_snapshot *snapshot)
{
	struct recording *recording = dump->pipeline->recording;
	const struct count_key *key = &snapshot->sample.key;
	g_autofree char *name = g_strndup(key->comm, COMM_BYTES);
	struct thread_lifetime lifetime = { (pid_t)key->pid, (pid_t)key->tid,
					    recording_string(recording, name),
					    .activity = (enum activity)snapshot->thread.state };

	g_array_append_val(recording->timeline.lifetimes, lifetime);
	g_hash_table_insert(dump->missing, GINT_TO_POINTER(key->tid),
			    GUINT_TO_POINTER(recording->timeline.lifetimes->len));
}

static void on_record(void *state, const struct record_header *record, size_t size)
{
	const struct thread_snapshot *snapshot = (const void *)record;
	struct dump *dump = state;

	if (record->type != RECORD_THREAD_SNAPSHOT)
		return;

	pid_t tid = (pid_t)snapshot->sample.key.tid;

	if (dump->is_listing && !is_missing(dump, tid))
		add_thread(dump, snapshot);
	if (snapshot->has_stack && is_missing(dump, tid))
		add_stack(dump, tid, snapshot->thread.state, snapshot->thread.awaited,
			  dispatcher_build_stack(&dump->pipeline->dispatcher, snapshot));
	dump->saw_missing |= is_missing(dump, tid);
}

static void take_round(struct dump *dump, bool is_first)
{
	struct backend backend = dump->pipeline->backend;

	symbolizer_update(dump->pipeline->symbolizer);
	/* Before the first round, this discards the earlier samples: no thread is missing yet. */
	backend.ops->collect(backend.state, false);
	dump->is_listing = is_first;
	dump->saw_missing = false;
	BACKEND_CALL(backend, list_threads, is_first ? thread_filter_all : is_missing, dump);
}

/* With --exe, there may be nothing to dump yet. */
static void step(void *state)
{
	struct dump *dump = state;
	struct pipeline *pipeline = dump->pipeline;
	bool waits_for_target = pipeline->config.target.executable;
	u64 end_ns = clock_now_ns() + TIMEOUT_NS;

	if (*dump->is_done || (waits_for_target && !pipeline_has_had_target(pipeline)))
		return;
	take_round(dump, true);
	while (dump->saw_missing && g_hash_table_size(dump->missing) && clock_now_ns() < end_ns) {
		g_usleep(ROUND_US);
		take_round(dump, false);
	}
	losses_add(pipeline->recording, EVENTS_THREADS_UNREAD, g_hash_table_size(dump->missing));
	g_hash_table_remove_all(dump->missing);
	*dump->is_done = !waits_for_target || pipeline->recording->timeline.lifetimes->len;
}

static void free_dump(void *state)
{
	g_hash_table_unref(((struct dump *)state)->missing);
	g_free(state);
}

struct mode dump_mode_new(uint64_t period_ns, bool *is_done)
{
	static const struct mode_ops ops = { .configure = configure,
					     .open = open_dump,
					     .on_sample = on_sample,
					     .on_record = on_record,
					     .step = step,
					     .free = free_dump };
	struct dump dump = { .period_ns = period_ns,
			     .is_done = is_done,
			     .missing = g_hash_table_new(NULL, NULL) };

	return (struct mode){ &ops, g_memdup2(&dump, sizeof(dump)) };
}
