#include "mode/dump.h"

#include "backend/bpf/task_iterator.h"
#include "base/clock.h"

#define PATIENCE_NS NS_PER_SECOND
#define ROUND_US 2000

struct dumper {
	struct recording *recording;
	GHashTable *missing; /* tid -> 1 + its life */
};

static bool is_missing(void *context, const struct called_thread *thread)
{
	return g_hash_table_contains(((struct dumper *)context)->missing,
				     GINT_TO_POINTER(thread->tid));
}

/* Threads are read one after another, so a lock can change hands. The latest holder is shown. */
static void take_lock(const struct timeline *timeline, struct thread_lifetime *holder,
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

void dumper_record(struct recording *recording, guint index, struct resolved_stack stack)
{
	struct thread_lifetime *lifetime = timeline_lifetime(&recording->timeline, index);
	struct thread thread = { lifetime->name, lifetime->pid, lifetime->tid };

	lifetime->stack = stack.stack;
	if (stack.lock == LOCK_AWAITED && lifetime->activity == (enum activity)THREAD_SLEEPING)
		lifetime->activity = ACTIVITY_GIL;
	if (stack.lock == LOCK_HELD)
		take_lock(&recording->timeline, lifetime, stack.lock_id);
	recording_add_sample(
		recording,
		&(struct sample){ 0, recording_add_thread(recording, &thread), stack.stack, 1 });
	losses_add(recording, stack.loss, 1);
}

static void settle(struct dumper *dumper, pid_t tid, enum thread_state state,
		   struct resolved_stack stack)
{
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(dumper->missing, GINT_TO_POINTER(tid)));

	if (!number)
		return;
	timeline_lifetime(&dumper->recording->timeline, number - 1)->activity =
		(enum activity)state;
	dumper_record(dumper->recording, number - 1, stack);
	g_hash_table_remove(dumper->missing, GINT_TO_POINTER(tid));
}

static void take_sample(void *context, const struct count_key *key, struct resolved_stack stack)
{
	/* A later one may well be whole. */
	if (stack.loss != PARTIAL_SCRIPT_CHANGING)
		settle(context, (pid_t)key->tid, THREAD_RUNNING, stack);
}

static bool is_any(void *context, const struct called_thread *thread)
{
	return true;
}

static void list_threads(struct dumper *dumper, const GArray *threads)
{
	GArray *lifetimes = dumper->recording->timeline.lifetimes;

	for (guint index = 0; index < threads->len; index++) {
		const struct called_thread *thread =
			&g_array_index(threads, struct called_thread, index);
		struct thread_lifetime lifetime = {
			thread->pid, thread->tid, recording_string(dumper->recording, thread->name),
			.activity = (enum activity)thread->blocked.state
		};

		g_array_append_val(lifetimes, lifetime);
		g_hash_table_insert(dumper->missing, GINT_TO_POINTER(thread->tid),
				    GUINT_TO_POINTER(lifetimes->len));
	}
}

/* Frees the roll call. Returns whether any of the missing threads still exists. */
static bool take_blocked(struct dumper *dumper, GArray *threads)
{
	bool some_left = false;

	for (guint index = 0; index < threads->len; index++) {
		const struct called_thread *thread =
			&g_array_index(threads, struct called_thread, index);

		if (thread->has_stack)
			settle(dumper, thread->tid, thread->blocked.state, thread->stack);
		some_left |= is_missing(dumper, thread);
	}
	g_array_unref(threads);
	return some_left;
}

unsigned int dumper_run(struct bpf_loader *loader, struct collector *collector,
			struct recording *recording)
{
	g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);
	struct dumper dumper = { recording, missing };
	u64 end_ns = clock_now_ns() + PATIENCE_NS;

	/* What was sampled before now is of no use. */
	collector_take_counts(collector, false);

	GArray *threads = roll_call(loader, collector, is_any, NULL);

	list_threads(&dumper, threads);
	collector_listen(collector,
			 &(struct collector_listener){ take_sample, .context = &dumper });
	while (take_blocked(&dumper, threads) && clock_now_ns() < end_ns) {
		g_usleep(ROUND_US);
		collector_take_counts(collector, false);
		threads = roll_call(loader, collector, is_missing, &dumper);
	}
	collector_listen(collector, &(struct collector_listener){ 0 });
	losses_add(recording, EVENTS_THREADS_UNREAD, g_hash_table_size(missing));
	return recording->timeline.lifetimes->len;
}
