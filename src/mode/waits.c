#include "mode/waits.h"

/* A snapshot's stack, for a wait that was in progress when threads were listed. */
struct listed_wait {
	struct resolved_stack stack;
	u64 time_ns, switches;
	u32 awaited;
};

void waits_configure(struct backend_config *config, u64 min_wait_ns, bool wakers)
{
	config->features |= FEATURE_WAITS | (wakers ? FEATURE_WAKERS : 0);
	config->min_wait_ns = min_wait_ns;
}

void waits_init(struct waits *waits, struct pipeline *pipeline, wait_callback *callback,
		void *context)
{
	*waits = (struct waits){ .pipeline = pipeline,
				 .callback = callback,
				 .context = context,
				 .listed = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	pipeline->recording->timeline.min_wait_ns = pipeline->config.min_wait_ns;
}

void waits_clear(struct waits *waits)
{
	g_clear_pointer(&waits->listed, g_hash_table_unref);
}

static const struct listed_wait *find_listed(const struct waits *waits, u64 thread)
{
	return g_hash_table_lookup(waits->listed, GSIZE_TO_POINTER(thread));
}

uint32_t waits_listed_stack(const struct waits *waits, u64 thread)
{
	return find_listed(waits, thread) ? find_listed(waits, thread)->stack.stack : STACK_EMPTY;
}

enum awaited waits_awaited(u32 types)
{
	switch (types) {
	case AWAITS_SOCKET:
		return AWAITED_SOCKET;
	case AWAITS_PIPE:
		return AWAITED_PIPE;
	case AWAITS_THREAD:
		return AWAITED_THREAD;
	default:
		return AWAITED_UNKNOWN;
	}
}

static struct resolved_stack stack_of(struct waits *waits, u32 pid, u64 id)
{
	struct dispatcher *dispatcher = &waits->pipeline->dispatcher;
	struct resolved_stack stack = { STACK_EMPTY };

	if (!dispatcher_find_stack(dispatcher, (pid_t)pid, id, &stack))
		dispatcher_find_stack(dispatcher, (pid_t)pid, STACK_MISSED, &stack);
	return stack;
}

static void take_wait(struct waits *waits, const struct wait_record *record)
{
	const struct wait *given = &record->wait;
	const struct listed_wait *listed = find_listed(waits, record->thread);
	u64 start_ns = waits->pipeline->start_ns;

	/* The record of a wait from before the snapshot can still have been in the ring buffer. */
	if (listed && record->header.time_ns < listed->time_ns)
		listed = NULL;

	/* A new thread has no stack before it first runs. */
	struct resolved_stack stack = given->stack
					      ? stack_of(waits, record->header.pid, given->stack)
				      : listed ? listed->stack
					       : (struct resolved_stack){ STACK_EMPTY };

	/* The interpreter may have been unknown as the wait began, or shut down as it ended. */
	if (stack.loss && listed && !listed->stack.loss && given->start_ns <= listed->time_ns)
		stack = listed->stack;

	struct thread_wait wait = {
		.start_ns = MAX(given->start_ns, start_ns) - start_ns,
		.stack = stack.stack,
		.activity = (enum activity)given->state,
		.awaited = waits_awaited(given->stack || !listed ? given->awaited : listed->awaited)
	};

	if (listed)
		g_hash_table_remove(waits->listed, GSIZE_TO_POINTER(record->thread));
	wait.end_ns = MAX(wait.start_ns, record->header.time_ns - start_ns);
	wait.woken_ns = given->woken_ns
				? CLAMP(given->woken_ns - start_ns, wait.start_ns, wait.end_ns)
				: wait.end_ns;
	if (given->waker_stack) {
		struct resolved_stack waker =
			stack_of(waits, given->waker_process, given->waker_stack);
		g_autofree char *name = g_strndup(given->waker_comm, COMM_BYTES);

		wait.waker = recording_transient_string(waits->pipeline->recording,
							waker.is_interrupt ? "an interrupt" : name);
		wait.waker_tid = waker.is_interrupt ? 0 : (int32_t)given->waker_tid;
		wait.waker_stack = waker.stack;
		stack.loss = stack.loss ?: waker.loss;
	}
	waits->callback(waits->context, record, &wait, stack.loss);
}

static void take_snapshot(struct waits *waits, const struct thread_snapshot *snapshot)
{
	if (!snapshot->has_stack)
		return;

	struct listed_wait listed = {
		dispatcher_build_stack(&waits->pipeline->dispatcher, snapshot),
		snapshot->header.time_ns, snapshot->thread.switches, snapshot->thread.awaited
	};

	g_hash_table_insert(waits->listed, GSIZE_TO_POINTER(snapshot->thread.thread),
			    g_memdup2(&listed, sizeof(listed)));
}

static void end_wait(struct waits *waits, const struct thread_times *times, u64 now_ns)
{
	const struct listed_wait *listed = find_listed(waits, times->id);
	struct wait_record record = {
		{ RECORD_WAIT, 0, times->pid, now_ns }, times->id, times->tid, .wait = times->wait
	};
	u64 length_ns = now_ns - MIN(now_ns, times->wait.start_ns);

	memcpy(record.comm, times->comm, COMM_BYTES);
	/* A wait without a stack began while the snapshots were being taken. */
	if (length_ns >= waits->pipeline->config.min_wait_ns &&
	    (times->wait.stack || (listed && listed->switches == times->switches)))
		take_wait(waits, &record);
	else
		waits->short_ns += length_ns;
}

static void take_times(struct waits *waits, const struct thread_times_record *record)
{
	const struct thread_times *times = &record->times;
	bool is_last = record->occasion == THREADS_AT_STOP;

	if (is_last || times->state == THREAD_ENDED)
		waits->short_ns += times->short_ns;
	if (is_last && times->state != THREAD_ENDED && times->state != THREAD_RUNNING)
		end_wait(waits, times, record->header.time_ns);
}

void waits_take(struct waits *waits, const struct record_header *record)
{
	if (record->type == RECORD_WAIT)
		take_wait(waits, (const void *)record);
	else if (record->type == RECORD_THREAD_SNAPSHOT)
		take_snapshot(waits, (const void *)record);
	else if (record->type == RECORD_THREAD_TIMES)
		take_times(waits, (const void *)record);
}

static void keep_listed(void *thread, void *pointer, void *compaction)
{
	struct listed_wait *listed = pointer;

	listed->stack.stack = compaction_keep(compaction, listed->stack.stack);
}

void waits_compact(struct waits *waits, struct compaction *compaction)
{
	g_hash_table_foreach(waits->listed, keep_listed, compaction);
}
