#include "pipeline/thread_names.h"

#include "base/clock.h"
#include "base/process_memory.h"

/* A step reads batches until this time is used up, and the rest waits for the next. */
#define STEP_NS (2 * NS_PER_MS)
#define LAST_STEP_NS (10 * NS_PER_SECOND)
#define BATCH_THREADS 32
/* The page cache's limits then end a lookup within about a step's time. */
#define BATCH_PAGES_MAX 640
/*
 * A lookup that reaches them is resumed, since a long dict takes several. After so many, with no
 * quiet time between them, each is followed by a pause in which the process is not read.
 */
#define OVERRUNS_MAX 8
#define QUIET_NS (10 * NS_PER_SECOND)
#define PAUSE_NS NS_PER_SECOND

/* A new thread has no name until it has held the interpreter's lock. */
#define FIRST_RETRY_NS NS_PER_MS
/* Many threads rename themselves as they start. That is looked for unless reads are queuing. */
#define FIRST_RECHECK_NS (16 * NS_PER_MS)
#define RECHECKED_THREADS_MAX 64
/* Beyond this delay a thread is settled, and is read only in turn with others at collections. */
#define DELAY_MAX_NS (300 * NS_PER_MS)
#define COLLECTIONS_PER_ROUND_MAX 64

/* A name that differs in so many reads in a row is likely to be wrong for most samples. */
#define UNSTEADY_CHANGES 3
/* How many collections may still bring events of a thread that has ended. */
#define LATE_COLLECTIONS 2

struct watched_process {
	struct process *process;
	GHashTable *threads; /* of struct watched_thread, by tid */
	struct runtime_hints hints[RUNTIMES_PER_PROCESS];
	unsigned int overruns;
	u64 overrun_ns; /* of the last */
};

struct watched_thread {
	struct watched_process *owner;
	pid_t tid;
	char *name; /* in effect; may be NULL */
	char *latest; /* as last read; may be NULL */
	bool starts_with_comm; /* see runtime_type.names_native_threads */
	bool was_renamed;
	unsigned int changes; /* in a row */

	/* It is in `timed`, by `timer`; or in `queue`, by `link`; or in neither while it is read.
	 */
	GSequenceIter *timer;
	GQueue *queue;
	GList link;
	u64 due_ns, delay_ns;
	u64 read_at; /* `collections` when it was last read */
};

struct thread_names {
	struct recording *recording;
	struct process_table *processes;
	unsigned int key; /* of struct watched_process */
	struct page_cache *memory;
	GSequence *timed; /* by `due_ns` */
	GQueue settled, ended;
	GHashTable *renamed; /* the threads whose `latest` takes effect after the next collection */
	u64 collections;
	u64 spent_ns; /* in this step */
	guint recent_threads[LATE_COLLECTIONS]; /* the recording's count, at the last collections */
};

static void dequeue(struct watched_thread *thread)
{
	g_clear_pointer(&thread->timer, g_sequence_remove);
	if (thread->queue)
		g_queue_unlink(g_steal_pointer(&thread->queue), &thread->link);
}

static void enqueue(GQueue *queue, struct watched_thread *thread)
{
	thread->queue = queue;
	g_queue_push_tail_link(queue, &thread->link);
}

static int compare_due(const void *one, const void *other, void *unused)
{
	u64 one_ns = ((const struct watched_thread *)one)->due_ns;
	u64 other_ns = ((const struct watched_thread *)other)->due_ns;

	return (one_ns > other_ns) - (one_ns < other_ns);
}

static void enqueue_timed(struct thread_names *names, struct watched_thread *thread)
{
	thread->timer = g_sequence_insert_sorted(names->timed, thread, compare_due, NULL);
}

static void schedule(struct thread_names *names, struct watched_thread *thread, u64 delay_ns)
{
	thread->delay_ns = delay_ns;
	thread->due_ns = clock_now_ns() + delay_ns;
	/* Threads with equal delays then share a wakeup and a batch. */
	thread->due_ns -= thread->due_ns % (delay_ns / 2 + 1);
	if (delay_ns > DELAY_MAX_NS)
		enqueue(&names->settled, thread);
	else
		enqueue_timed(names, thread);
}

static void free_thread(struct thread_names *names, struct watched_thread *thread)
{
	dequeue(thread);
	g_hash_table_remove(names->renamed, thread);
	g_free(thread->name);
	g_free(thread->latest);
	g_free(thread);
}

static void on_remove(void *context, struct process *process, void *state)
{
	struct watched_process *watched = state;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, watched->threads);
	for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
		free_thread(context, thread);
	g_hash_table_unref(watched->threads);
	g_free(watched);
}

/* The other threads have ended, and keep their names for their late events. */
static void on_exec(void *context, struct process *process)
{
	struct thread_names *names = context;
	struct watched_process *watched = process_state(process, names->key);
	void *main_thread;

	if (watched && g_hash_table_steal_extended(watched->threads, GINT_TO_POINTER(process->pid),
						   NULL, &main_thread))
		free_thread(names, main_thread);
	if (watched)
		*watched = (struct watched_process){ process, watched->threads };
}

/* The id may have been another process's. */
static void on_start(void *context, struct process *process, const struct process *parent)
{
	const struct thread_names *names = context;
	struct watched_process *watched = process_state(process, names->key);

	if (watched)
		on_remove(context, process, watched);
	process_set_state(process, names->key, NULL);
}

struct thread_names *thread_names_new(struct recording *recording, struct process_table *processes)
{
	static const struct process_observer observer = { .on_start = on_start,
							  .on_exec = on_exec,
							  .on_remove = on_remove };
	struct thread_names *names = g_new(struct thread_names, 1);

	*names = (struct thread_names){
		.recording = recording,
		.processes = processes,
		.key = process_table_add_observer(processes, &observer, names),
		.memory = page_cache_new(memory_read, BATCH_PAGES_MAX),
		.timed = g_sequence_new(NULL),
		.renamed = g_hash_table_new(NULL, NULL),
	};
	return names;
}

void thread_names_free(struct thread_names *names)
{
	if (!names)
		return;
	process_table_remove_observer(names->processes, names->key);
	page_cache_free(names->memory);
	g_sequence_free(names->timed);
	g_hash_table_unref(names->renamed);
	g_free(names);
}

/* One thread of a batch. */
struct reading {
	struct watched_thread *thread;
	struct native_thread native;
	char *name;
	const struct runtime_type *type; /* which gave the name */
	bool is_alive, was_read;
	/* Two reads in a row differed. Neither is used: `name` is a copy of `thread->latest`. */
	bool is_changing;
};

static char *read_name(struct thread_names *names, struct reading *reading)
{
	struct watched_process *owner = reading->thread->owner;
	const struct loaded_runtime *loaded = owner->process->image->runtimes;

	page_cache_set_thread(names->memory, reading->thread->tid);
	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS && loaded[slot].runtime; slot++) {
		struct live_runtime live = { loaded[slot].runtime, &loaded[slot].process,
					     names->memory, &owner->hints[slot] };

		reading->type = live.runtime->type;

		g_autofree char *name =
			reading->type->read_thread_name
				? reading->type->read_thread_name(&live, &reading->native)
				: NULL;

		if (name && *name)
			return g_steal_pointer(&name);
	}
	return NULL;
}

static const char *steady_name(const struct watched_thread *thread)
{
	return thread->changes < UNSTEADY_CHANGES ? thread->latest : NULL;
}

static void apply_name(struct watched_thread *thread)
{
	g_free(thread->name);
	thread->name = g_strdup(steady_name(thread));
}

static void take_name(struct thread_names *names, const struct reading *reading)
{
	struct watched_thread *thread = reading->thread;
	bool is_first = !thread->latest;
	bool has_changed =
		reading->is_changing || (!is_first && !g_str_equal(thread->latest, reading->name));

	thread->changes = has_changed ? thread->changes + 1 : 0;
	thread->was_renamed |= has_changed;
	thread->starts_with_comm = reading->type->names_native_threads;
	g_free(thread->latest);
	thread->latest = g_strdup(reading->name);
	if (thread->changes == UNSTEADY_CHANGES)
		recording_add_note(names->recording, "A thread that its program keeps renaming has "
						     "the kernel's name for that time.");
	if (!g_strcmp0(thread->name, steady_name(thread)))
		return;
	/* The samples that the kernel has counted for a settled thread are from before the change.
	 */
	if (is_first || thread->starts_with_comm || thread->delay_ns <= DELAY_MAX_NS ||
	    !steady_name(thread))
		apply_name(thread);
	else
		g_hash_table_add(names->renamed, thread);
}

static void take_reading(struct thread_names *names, const struct reading *reading)
{
	struct watched_thread *thread = reading->thread;
	u64 delay_ns = MIN(thread->delay_ns, DELAY_MAX_NS + 1);

	thread->read_at = names->collections;
	if (!reading->is_alive) {
		enqueue(&names->ended, thread);
		return;
	}
	if (thread->latest)
		delay_ns *= 4;
	else if (!reading->name)
		delay_ns = MAX(2 * delay_ns, FIRST_RETRY_NS);
	else if (g_sequence_get_length(names->timed) < RECHECKED_THREADS_MAX)
		delay_ns = FIRST_RECHECK_NS;
	else
		delay_ns = DELAY_MAX_NS + 1;
	/* A thread that is ending, or that could not be read this time, keeps its name. */
	if (reading->name)
		take_name(names, reading);
	schedule(names, thread, delay_ns);
}

static void count_overrun(struct thread_names *names, struct watched_process *owner)
{
	u64 now_ns = clock_now_ns();

	owner->overruns = now_ns - owner->overrun_ns < QUIET_NS ? owner->overruns + 1 : 1;
	owner->overrun_ns = now_ns;
	if (owner->overruns == OVERRUNS_MAX)
		recording_add_note(names->recording,
				   "Some threads may have only the kernel's names, since their "
				   "program's names for them took too long to look up.");
}

/* Returns how many were read before the time or the page cache's limits were used up. */
static size_t read_first(struct thread_names *names, struct reading *batch, size_t count,
			 u64 limit_ns)
{
	struct watched_process *owner = batch->thread->owner;
	const struct process *process = owner->process;
	u64 start_ns = clock_now_ns();
	bool is_paused = owner->overruns >= OVERRUNS_MAX && start_ns - owner->overrun_ns < PAUSE_NS;

	for (size_t index = 0; index < count; index++) {
		struct reading *each = &batch[index];

		/* The second reading takes as long again. */
		if (index && names->spent_ns + 2 * (clock_now_ns() - start_ns) >= limit_ns)
			return index;
		each->is_alive =
			!process->has_exited && native_thread_find(process->pid, each->thread->tid,
								   names->memory, &each->native);
		each->was_read = each->is_alive && !is_paused;
		each->name = each->was_read ? read_name(names, each) : NULL;
		if (page_cache_is_spent(names->memory)) {
			g_clear_pointer(&each->name, g_free);
			if (!index)
				count_overrun(names, owner);
			return index;
		}
	}
	return count;
}

/*
 * The threads are of one process. A new name is used only if it reads the same a second time. Those
 * that cannot be read within `limit_ns` for the step stay due.
 */
static void read_batch(struct thread_names *names, struct reading *batch, size_t wanted,
		       u64 limit_ns)
{
	u64 start_ns = clock_now_ns();
	size_t count = read_first(names, batch, wanted, limit_ns);

	for (size_t index = count; index < wanted; index++)
		enqueue_timed(names, batch[index].thread);
	page_cache_clear(names->memory);
	for (struct reading *each = batch; each < batch + count; each++) {
		const char *latest = each->thread->latest;
		bool is_new = each->was_read && g_strcmp0(each->name, latest);
		g_autofree char *again = is_new ? read_name(names, each) : NULL;

		/* Either read may have met a string that a rename had just freed. */
		if (is_new && g_strcmp0(again, each->name)) {
			each->is_changing = latest && g_strcmp0(again, latest);
			g_free(each->name);
			each->name = each->is_changing ? g_strdup(latest) : NULL;
		}
		take_reading(names, each);
		g_free(each->name);
	}
	page_cache_clear(names->memory);
	names->spent_ns += clock_now_ns() - start_ns;
}

static struct watched_thread *first_timed(const struct thread_names *names)
{
	GSequenceIter *first = g_sequence_get_begin_iter(names->timed);

	return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

static void read_due(struct thread_names *names, u64 now_ns, u64 limit_ns)
{
	while (names->spent_ns < limit_ns) {
		struct reading batch[BATCH_THREADS];
		struct watched_thread *thread;
		size_t count = 0;

		while (count < BATCH_THREADS && (thread = first_timed(names)) &&
		       thread->due_ns <= now_ns &&
		       (!count || thread->owner == batch->thread->owner)) {
			dequeue(thread);
			batch[count++] = (struct reading){ thread };
		}
		if (!count)
			break;
		read_batch(names, batch, count, limit_ns);
	}
}

static struct watched_thread *find_in(const struct thread_names *names,
				      const struct process *process, pid_t tid)
{
	const struct watched_process *owner = process_state(process, names->key);

	return owner ? g_hash_table_lookup(owner->threads, GINT_TO_POINTER(tid)) : NULL;
}

static struct watched_thread *find(const struct thread_names *names, pid_t pid, pid_t tid)
{
	return find_in(names, process_table_find(names->processes, pid), tid);
}

/* NULL unless the thread can have a name. */
static struct watched_thread *find_or_add(struct thread_names *names, pid_t pid, pid_t tid,
					  u64 delay_ns)
{
	struct process *process = names && tid ? process_table_find(names->processes, pid) : NULL;
	struct watched_thread *thread = process ? find_in(names, process, tid) : NULL;

	if (thread || !process || process->has_exited || !process->image->runtimes[0].runtime)
		return thread;

	struct watched_process *owner = process_state(process, names->key);

	if (!owner) {
		owner = process_set_state(process, names->key, g_new(struct watched_process, 1));
		*owner = (struct watched_process){ process, g_hash_table_new(NULL, NULL) };
	}
	thread = g_new(struct watched_thread, 1);
	*thread = (struct watched_thread){ owner, tid, .link.data = thread };
	g_hash_table_insert(owner->threads, GINT_TO_POINTER(tid), thread);
	schedule(names, thread, delay_ns);
	return thread;
}

void thread_names_watch(struct thread_names *names, pid_t pid, pid_t tid, bool is_starting)
{
	u64 delay_ns = is_starting ? FIRST_RETRY_NS : 0;
	struct watched_thread *thread = find_or_add(names, pid, tid, delay_ns);

	/* It may be the next thread with that id. */
	if (thread && thread->queue == &names->ended) {
		dequeue(thread);
		schedule(names, thread, delay_ns);
	}
}

void thread_names_recheck(struct thread_names *names, pid_t pid, pid_t tid)
{
	thread_names_watch(names, pid, tid, false);

	struct watched_thread *thread = names ? find(names, pid, tid) : NULL;

	if (thread && !thread->latest) {
		dequeue(thread);
		thread->due_ns = MIN(thread->due_ns, clock_now_ns());
		enqueue_timed(names, thread);
	}
}

static const char *name_with(const struct watched_thread *thread, const char *comm)
{
	if (!thread || !thread->name ||
	    (thread->starts_with_comm && strncmp(thread->name, comm, COMM_BYTES - 1) != 0))
		return NULL;
	return thread->name;
}

const char *thread_names_get(struct thread_names *names, pid_t pid, pid_t tid, const char *comm)
{
	struct watched_thread *thread = find_or_add(names, pid, tid, 0);

	if (!thread)
		return NULL;

	bool is_settled = thread->queue == &names->settled;

	if (!name_with(thread, comm) && thread->queue != &names->ended &&
	    names->spent_ns < STEP_NS && thread->due_ns <= clock_now_ns()) {
		dequeue(thread);
		read_batch(names, &(struct reading){ thread }, 1, STEP_NS);
	} else if (is_settled && thread->read_at + 1 < names->collections) {
		/* Not all can be read at each collection, so those with events go first. */
		g_queue_unlink(&names->settled, &thread->link);
		g_queue_push_head_link(&names->settled, &thread->link);
	}
	return name_with(thread, comm);
}

void thread_names_prepare_wait(const struct thread_names *names, struct poll_set *set)
{
	const struct watched_thread *first = names ? first_timed(names) : NULL;

	if (first)
		poll_set_limit(set, first->due_ns);
}

void thread_names_step(struct thread_names *names)
{
	if (!names)
		return;
	if (first_timed(names))
		read_due(names, clock_now_ns(), STEP_NS);
	names->spent_ns = 0;
}

bool thread_names_refresh(struct thread_names *names)
{
	if (!names)
		return false;

	guint count = MAX(BATCH_THREADS, names->settled.length / COLLECTIONS_PER_ROUND_MAX);

	for (count = MIN(count, names->settled.length); count; count--) {
		struct watched_thread *thread = g_queue_peek_head(&names->settled);

		dequeue(thread);
		/* Among equal times, this keeps a process's threads together. */
		thread->due_ns = thread->owner->process->pid;
		enqueue_timed(names, thread);
	}
	thread_names_step(names);
	return g_hash_table_size(names->renamed);
}

/* The lifetimes that the last collections have added or changed. Ids in older ones may be stale. */
static bool is_recent(const struct timeline *timeline, const struct thread_lifetime *lifetime)
{
	return lifetime->update + LATE_COLLECTIONS >= timeline->updates;
}

static void name_lifetimes(struct thread_names *names)
{
	struct timeline *timeline = &names->recording->timeline;

	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		struct thread_lifetime *lifetime = timeline_lifetime(timeline, index);
		const struct watched_thread *thread =
			is_recent(timeline, lifetime) ? find(names, lifetime->pid, lifetime->tid)
						      : NULL;
		const char *name = name_with(thread, lifetime->name);

		if (name && (!lifetime->script_name || thread->was_renamed) &&
		    g_strcmp0(name, lifetime->script_name)) {
			lifetime->script_name = recording_string(names->recording, name);
			lifetime->update = timeline->updates;
		}
	}
}

static void name_threads(struct thread_names *names)
{
	struct recording *recording = names->recording;

	for (uint32_t id = names->recent_threads[0]; id < recording->threads->len; id++) {
		const struct thread *thread = recording_thread(recording, id);
		const struct watched_thread *watched =
			thread->script_name ? NULL : find(names, thread->pid, thread->tid);
		const char *name = name_with(watched, thread->name);

		if (name && !watched->was_renamed)
			recording_name_thread(recording, id, name);
	}
	memmove(names->recent_threads, names->recent_threads + 1,
		sizeof(names->recent_threads) - sizeof(*names->recent_threads));
	names->recent_threads[LATE_COLLECTIONS - 1] = recording->threads->len;
}

static gboolean apply_rename(void *thread, void *value, void *unused)
{
	apply_name(thread);
	return true;
}

void thread_names_update(struct thread_names *names, bool is_last)
{
	struct watched_thread *thread;

	if (!names)
		return;
	if (is_last)
		read_due(names, clock_now_ns(), LAST_STEP_NS);
	g_hash_table_foreach_remove(names->renamed, apply_rename, NULL);
	name_threads(names);
	name_lifetimes(names);
	names->collections++;
	while ((thread = g_queue_peek_head(&names->ended)) &&
	       thread->read_at + LATE_COLLECTIONS < names->collections) {
		g_hash_table_remove(thread->owner->threads, GINT_TO_POINTER(thread->tid));
		free_thread(names, thread);
	}
}

void thread_names_compact(struct thread_names *names)
{
	for (size_t index = 0; names && index < LATE_COLLECTIONS; index++)
		names->recent_threads[index] = names->recording->threads->len;
}
