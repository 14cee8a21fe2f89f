#include "mode/off_cpu.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "mode/timeline.h"
#include "recording/pair.h"

#define THREADS_PER_BATCH 512
#define NS_PER_US 1000

struct waits {
	const struct capture_options *options;
	struct bpf_loader *loader;
	struct subjects *subjects;
	struct symbolizer *symbolizer;
	struct collector *collector;
	struct recording *recording;
	struct timekeeper *keeper; /* only for a timeline */
	GHashTable *called; /* thread id -> struct called_thread, with a stack */
	GHashTable *grafts; /* (stack, waker's stack) -> both in one */
	GArray *ended; /* of struct thread_times, for the next tick */
	u64 start_ns, taken_us, short_ns;
};

static u64 microseconds(u64 ns)
{
	return (ns + NS_PER_US / 2) / NS_PER_US;
}

static uint32_t graft(struct waits *waits, uint32_t onto, uint32_t stack)
{
	struct recording *recording = waits->recording;
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	void *key = pair_key(onto, stack);
	uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(waits->grafts, key));

	if (known)
		return known;
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller)
		g_array_append_vals(frames, &recording_stack(recording, stack)->frame, 1);
	for (guint index = frames->len; index--;)
		onto = recording_add_stack(recording, onto, g_array_index(frames, uint32_t, index));
	g_hash_table_insert(waits->grafts, key, GUINT_TO_POINTER(onto));
	return onto;
}

/* Each slice gets its part. Times are rounded, not lengths, so that the parts add up. */
static void add_as_samples(struct waits *waits, const struct wait_record *record,
			   const struct thread_wait *wait, enum capture_loss loss)
{
	g_autofree char *name = g_strndup(record->comm, COMM_BYTES);
	struct thread thread = { name, (int32_t)record->header.pid, (int32_t)record->tid };
	struct sample sample = { .thread = recording_add_thread(waits->recording, &thread),
				 .stack = wait->stack };
	u64 slice_ns = waits->options->slice_ns;

	if (wait->waker) {
		g_autofree char *marker = g_strdup_printf("[woken by %s]", wait->waker);

		sample.stack = recording_add_stack(
			waits->recording, sample.stack,
			symbolizer_marker(waits->symbolizer, marker, FRAME_MARKER, FRAME_WAKER));
		sample.stack = graft(waits, sample.stack, wait->waker_stack);
	}
	for (u64 at_ns = wait->start_ns, next_ns; at_ns < wait->end_ns; at_ns = next_ns) {
		sample.time_ns = slice_ns ? at_ns / slice_ns * slice_ns : 0;
		next_ns = slice_ns ? MIN(wait->end_ns, sample.time_ns + slice_ns) : wait->end_ns;
		sample.count = microseconds(next_ns) - microseconds(at_ns);
		if (sample.count)
			recording_add_sample(waits->recording, &sample);
		losses_add(waits->recording, loss, sample.count);
		waits->taken_us += sample.count;
	}
}

static struct resolved_stack stack_of(struct waits *waits, pid_t pid, u64 id)
{
	struct resolved_stack stack = { STACK_EMPTY };

	if (!collector_find_stack(waits->collector, pid, id, &stack))
		collector_find_stack(waits->collector, pid, STACK_MISSED, &stack);
	return stack;
}

static void take_wait(struct waits *waits, const struct wait_record *record)
{
	const struct wait *given = &record->wait;
	const struct called_thread *called =
		g_hash_table_lookup(waits->called, GSIZE_TO_POINTER(record->thread));
	/* A new thread has no stack before it first runs. */
	struct resolved_stack stack =
		given->stack ? stack_of(waits, (pid_t)record->header.pid, given->stack)
		: called     ? called->stack
			     : (struct resolved_stack){ STACK_EMPTY };
	struct thread_wait wait = { .start_ns =
					    MAX(given->start_ns, waits->start_ns) - waits->start_ns,
				    .stack = stack.stack,
				    .activity = (enum activity)given->state };

	g_hash_table_remove(waits->called, GSIZE_TO_POINTER(record->thread));
	wait.end_ns = MAX(wait.start_ns, record->header.time_ns - waits->start_ns);
	wait.woken_ns = given->woken_ns ? CLAMP(given->woken_ns - waits->start_ns, wait.start_ns,
						wait.end_ns)
					: wait.end_ns;
	if (given->waker_stack) {
		struct resolved_stack waker =
			stack_of(waits, (pid_t)given->waker_process, given->waker_stack);
		g_autofree char *name = g_strndup(given->waker_comm, COMM_BYTES);

		wait.waker = recording_transient_string(waits->recording,
							waker.is_interrupt ? "an interrupt" : name);
		wait.waker_tid = waker.is_interrupt ? 0 : (int32_t)given->waker_tid;
		wait.waker_stack = waker.stack;
		stack.loss = stack.loss ?: waker.loss;
	}
	if (!waits->keeper) {
		add_as_samples(waits, record, &wait, stack.loss);
		return;
	}
	wait.lifetime = timekeeper_lifetime(waits->keeper, record->thread,
					    (pid_t)record->header.pid, (pid_t)record->tid);
	timekeeper_note_stack(waits->keeper, (pid_t)record->tid, wait.stack);
	timekeeper_note_stack(waits->keeper, wait.waker_tid, wait.waker_stack);
	if (wait.end_ns - wait.start_ns >= waits->recording->timeline.min_wait_ns)
		losses_add(waits->recording, stack.loss, 1);
	timeline_add_wait(&waits->recording->timeline, &wait);
}

static void take_record(void *context, const struct record_header *header, size_t size)
{
	struct waits *waits = context;

	if (header->type == RECORD_WAIT)
		take_wait(waits, (const void *)header);
	else
		timekeeper_note_birth(waits->keeper, (const void *)header);
}

static void take_sample(void *context, const struct count_key *key, struct resolved_stack stack)
{
	timekeeper_note_stack(((struct waits *)context)->keeper, (pid_t)key->tid, stack.stack);
}

static bool want_all(void *context, const struct called_thread *thread)
{
	return true;
}

static void call_threads(struct waits *waits, bool with_stacks)
{
	g_autoptr(GArray) threads =
		roll_call(waits->loader, waits->collector, with_stacks ? want_all : NULL, NULL);

	for (guint index = 0; index < threads->len; index++) {
		const struct called_thread *thread =
			&g_array_index(threads, struct called_thread, index);

		if (waits->keeper)
			timekeeper_note_called(waits->keeper, thread);
		if (thread->has_stack)
			g_hash_table_insert(waits->called, GSIZE_TO_POINTER(thread->blocked.thread),
					    g_memdup2(thread, sizeof(*thread)));
	}
}

struct waits *waits_new(const struct capture_options *options, struct bpf_loader *loader,
			struct subjects *subjects, struct symbolizer *symbolizer,
			struct collector *collector, struct recording *recording, u64 start_ns)
{
	struct waits *waits = g_new(struct waits, 1);
	bool is_timeline = options->waits == WAITS_IN_TIMELINE;

	*waits = (struct waits){ options,
				 loader,
				 subjects,
				 symbolizer,
				 collector,
				 recording,
				 is_timeline ? timekeeper_new(loader, subjects, symbolizer,
							      recording, start_ns)
					     : NULL,
				 g_hash_table_new_full(NULL, NULL, NULL, g_free),
				 pair_table_new(),
				 g_array_new(false, false, sizeof(struct thread_times)),
				 start_ns };
	recording->timeline.min_wait_ns = options->min_wait_ns;
	collector_listen(collector, &(struct collector_listener){ is_timeline ? take_sample : NULL,
								  take_record, waits });
	call_threads(waits, is_timeline || !loader->settings.walk_on_resume);
	return waits;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	timekeeper_free(waits->keeper);
	g_hash_table_unref(waits->called);
	g_hash_table_unref(waits->grafts);
	g_array_unref(waits->ended);
	g_free(waits);
}

/* The threads that have ended are taken out of the kernel's table. */
static GArray *read_threads(struct waits *waits)
{
	GArray *threads = g_array_copy(waits->ended);
	g_autofree struct thread_times *values = g_new(struct thread_times, THREADS_PER_BATCH);
	g_autoptr(GArray) ended = g_array_new(false, false, sizeof(u64));
	int fd = waits->loader->thread_times_fd, status = 0;
	u64 keys[THREADS_PER_BATCH];
	u32 position, size;

	g_array_set_size(waits->ended, 0);
	for (void *from = NULL; status == 0; from = &position) {
		size = THREADS_PER_BATCH;
		status = bpf_map_lookup_batch(fd, from, &position, keys, values, &size, NULL);
		for (u32 index = 0; index < size && (status == 0 || status == -ENOENT); index++) {
			bool has_ended = values[index].state == THREAD_ENDED;

			/* One that has only just ended is about to get its odd key. */
			if (!values[index].id || has_ended != (keys[index] & 1))
				continue;
			g_array_append_val(threads, values[index]);
			if (has_ended) {
				g_array_append_val(ended, keys[index]);
				waits->short_ns += values[index].short_ns;
			}
		}
	}
	for (guint index = 0; index < ended->len; index++)
		bpf_map_delete_elem(fd, &g_array_index(ended, u64, index));
	return threads;
}

static void end_interval(struct waits *waits, const GArray *threads, u64 now_ns)
{
	if (!waits->keeper)
		return;
	timekeeper_tick(waits->keeper, threads, now_ns);
	waits->recording->metadata.min_wait_ns = waits->recording->timeline.min_wait_ns;
	bpf_loader_set_min_wait(waits->loader, waits->recording->timeline.min_wait_ns);
}

void waits_tick(struct waits *waits)
{
	u64 now_ns = clock_now_ns();
	g_autoptr(GArray) threads = read_threads(waits);

	collector_take_records(waits->collector);
	end_interval(waits, threads, now_ns);
}

void waits_make_room(struct waits *waits)
{
	g_autoptr(GArray) threads = read_threads(waits);

	for (guint index = 0; index < threads->len; index++)
		if (g_array_index(threads, struct thread_times, index).state == THREAD_ENDED)
			g_array_append_val(waits->ended,
					   g_array_index(threads, struct thread_times, index));
}

static void refresh_stack(struct waits *waits, u32 pid, u64 id)
{
	/* A process that has been swept has no stacks, and must not be adopted again. */
	if (id && subjects_image(waits->subjects, (pid_t)pid))
		stack_cache_refresh(&subjects_get(waits->subjects, (pid_t)pid, 0)->stacks, id);
}

void waits_refresh_stacks(struct waits *waits)
{
	g_autoptr(GArray) threads = read_threads(waits);

	collector_take_records(waits->collector);
	for (guint index = 0; index < threads->len; index++) {
		const struct thread_times *times =
			&g_array_index(threads, struct thread_times, index);

		refresh_stack(waits, times->pid, times->wait.stack);
		refresh_stack(waits, times->wait.waker_process, times->wait.waker_stack);
	}
}

static void keep_called(void *id, void *pointer, void *compaction)
{
	struct called_thread *thread = pointer;

	thread->stack.stack = compaction_keep(compaction, thread->stack.stack);
}

void waits_keep_stacks(struct waits *waits, struct compaction *compaction)
{
	g_hash_table_remove_all(waits->grafts);
	g_hash_table_foreach(waits->called, keep_called, compaction);
}

static void end_wait(struct waits *waits, const struct thread_times *times, u64 now_ns)
{
	const struct called_thread *called =
		g_hash_table_lookup(waits->called, GSIZE_TO_POINTER(times->id));
	struct wait_record record = {
		{ RECORD_WAIT, 0, times->pid, now_ns }, times->id, times->tid, .wait = times->wait
	};
	u64 length_ns = now_ns - MIN(now_ns, times->wait.start_ns);

	memcpy(record.comm, times->comm, COMM_BYTES);
	/* Without a stack, it began while the others' were being read. */
	if (length_ns >= waits->options->min_wait_ns &&
	    (times->wait.stack || (called && called->blocked.switches == times->switches)))
		take_wait(waits, &record);
	else
		waits->short_ns += length_ns;
}

void waits_stop(struct waits *waits)
{
	collector_take_records(waits->collector);
	call_threads(waits, true);
	bpf_loader_stop(waits->loader);

	u64 now_ns = clock_now_ns();
	g_autoptr(GArray) threads = read_threads(waits);

	bpf_loader_wait_for_samples(waits->loader);
	collector_take_counts(waits->collector, false);
	for (guint index = 0; index < threads->len; index++) {
		const struct thread_times *times =
			&g_array_index(threads, struct thread_times, index);

		if (times->state != THREAD_ENDED)
			waits->short_ns += times->short_ns;
		if (times->state != THREAD_ENDED && times->state != THREAD_RUNNING)
			end_wait(waits, times, now_ns);
	}
	end_interval(waits, threads, now_ns);
	if (!waits->keeper)
		losses_add(waits->recording, EVENTS_SHORT_WAITS, microseconds(waits->short_ns));
}

u64 waits_taken(const struct waits *waits)
{
	return waits->taken_us;
}
