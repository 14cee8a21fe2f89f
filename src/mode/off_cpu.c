/* The off-CPU mode: each wait becomes samples, one for each microsecond of it. */
#include "mode/modes.h"
#include "mode/waits.h"
#include "recording/pair.h"

#define NS_PER_US 1000

struct off_cpu {
	uint64_t min_wait_ns;
	bool wakers;
	struct waits waits;
	GHashTable *concatenated; /* (stack, waker's stack) -> the two as one stack */
	u64 added_us;
};

static u64 microseconds(u64 ns)
{
	return (ns + NS_PER_US / 2) / NS_PER_US;
}

/* Returns the stack that has the frames of `stack` on top of those of `onto`. */
static uint32_t concatenate(struct off_cpu *mode, uint32_t onto, uint32_t stack)
{
	struct recording *recording = mode->waits.pipeline->recording;
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	void *key = pair_key(onto, stack);
	uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(mode->concatenated, key));

	if (known)
		return known;
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller)
		g_array_append_vals(frames, &recording_stack(recording, stack)->frame, 1);
	for (guint index = frames->len; index--;)
		onto = recording_add_stack(recording, onto, g_array_index(frames, uint32_t, index));
	g_hash_table_insert(mode->concatenated, key, GUINT_TO_POINTER(onto));
	return onto;
}

/* Splits a stretch among time slices. It rounds times, not lengths, so that the parts add up. */
static void add_stretch(struct off_cpu *mode, struct sample sample, u64 start_ns, u64 end_ns,
			enum capture_loss loss)
{
	struct pipeline *pipeline = mode->waits.pipeline;
	u64 slice_ns = pipeline->config.slice_ns;

	for (u64 at_ns = start_ns, next_ns; at_ns < end_ns; at_ns = next_ns) {
		sample.time_ns = slice_ns ? at_ns / slice_ns * slice_ns : 0;
		next_ns = slice_ns ? MIN(end_ns, sample.time_ns + slice_ns) : end_ns;
		sample.count = microseconds(next_ns) - microseconds(at_ns);
		if (sample.count)
			recording_add_sample(pipeline->recording, &sample);
		losses_add(pipeline->recording, loss, sample.count);
		mode->added_us += sample.count;
	}
}

static uint32_t waker_marker(struct pipeline *pipeline, const struct wait_record *record,
			     const struct thread_wait *wait)
{
	const char *script_name = wait->waker_tid && record->wait.waker_process
					  ? thread_names_get(pipeline->thread_names,
							     (pid_t)record->wait.waker_process,
							     wait->waker_tid, wait->waker)
					  : NULL;
	g_autofree char *name = g_strdup_printf("[woken by %s]", wait->waker);
	g_autofree char *plain = script_name ? g_strdup_printf("[woken by %s]", script_name) : NULL;

	return recording_add_frame(pipeline->recording, &(struct frame){ .name = name,
									 .builtin_name = plain,
									 .kind = FRAME_MARKER,
									 .flags = FRAME_WAKER });
}

static void add_wait(void *state, const struct wait_record *record, struct thread_wait *wait,
		     enum capture_loss loss)
{
	struct off_cpu *mode = state;
	struct pipeline *pipeline = mode->waits.pipeline;
	struct sample sample = { .thread = pipeline_add_thread(pipeline, (pid_t)record->header.pid,
							       (pid_t)record->tid, record->comm),
				 .stack = wait->stack };

	if (wait->waker) {
		uint32_t marker = waker_marker(pipeline, record, wait);

		sample.stack = concatenate(
			mode, recording_add_stack(pipeline->recording, sample.stack, marker),
			wait->waker_stack);
	}
	sample.scheduling = scheduling_of(wait->activity, wait->awaited);
	add_stretch(mode, sample, wait->start_ns, wait->woken_ns, loss);
	sample.scheduling = SCHEDULING_RUNNABLE;
	add_stretch(mode, sample, wait->woken_ns, wait->end_ns, loss);
}

static void configure(void *state, struct backend_config *config)
{
	const struct off_cpu *mode = state;

	waits_configure(config, mode->min_wait_ns, mode->wakers);
	config->weighs_in_microseconds = true;
}

static bool open_off_cpu(void *state, struct pipeline *pipeline, GError **error)
{
	struct off_cpu *mode = state;

	waits_init(&mode->waits, pipeline, add_wait, mode);
	recording_set_unit(pipeline->recording, pipeline->config.features & FEATURE_TIMER
							? UNIT_WALL_US
							: UNIT_OFF_CPU_US);
	pipeline->recording->metadata.period_ns = NS_PER_US;
	return true;
}

static void on_record(void *state, const struct record_header *record, size_t size)
{
	struct waits *waits = &((struct off_cpu *)state)->waits;

	waits_take(waits, record);
	if (record->type != RECORD_THREAD_TIMES)
		return;

	/* Keep a wait's stacks cached: its record comes as it ends, maybe many periods later. */
	const struct wait *wait = &((const struct thread_times_record *)record)->times.wait;

	stack_cache_refresh(waits->pipeline->stacks, (pid_t)record->pid, wait->stack);
	stack_cache_refresh(waits->pipeline->stacks, (pid_t)wait->waker_process, wait->waker_stack);
}

static u64 dropped_us(const struct backend_totals *totals)
{
	return totals->waits_dropped_ns / NS_PER_US;
}

static void collect(void *state)
{
	struct pipeline *pipeline = ((struct off_cpu *)state)->waits.pipeline;

	/* This also deletes exited threads from the BPF map. */
	if (!pipeline->has_stopped)
		BACKEND_CALL(pipeline->backend, read_threads, THREADS_POLLED);
	losses_add(pipeline->recording, DROPPED_WAITS,
		   dropped_us(&pipeline->totals) - dropped_us(&pipeline->previous_totals));
}

static void compact(void *state, struct compaction *compaction)
{
	struct off_cpu *mode = state;

	g_hash_table_remove_all(mode->concatenated);
	waits_compact(&mode->waits, compaction);
}

static void stop(void *state)
{
	const struct waits *waits = &((struct off_cpu *)state)->waits;

	losses_add(waits->pipeline->recording, EVENTS_SHORT_WAITS, microseconds(waits->short_ns));
}

static void free_off_cpu(void *state)
{
	struct off_cpu *mode = state;

	waits_clear(&mode->waits);
	g_hash_table_unref(mode->concatenated);
	g_free(mode);
}

static u64 taken(void *state, const struct backend_totals *totals)
{
	return ((struct off_cpu *)state)->added_us + dropped_us(totals);
}

struct mode off_cpu_mode_new(uint64_t min_wait_ns, bool wakers)
{
	static const struct mode_ops ops = { .configure = configure,
					     .open = open_off_cpu,
					     .on_record = on_record,
					     .collect = collect,
					     .compact = compact,
					     .stop = stop,
					     .free = free_off_cpu,
					     .taken = taken };
	struct off_cpu mode = { min_wait_ns, wakers, .concatenated = pair_table_new() };

	return (struct mode){ &ops, g_memdup2(&mode, sizeof(mode)) };
}
