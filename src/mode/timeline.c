#include "mode/timeline.h"

#include <bpf/bpf.h>

#include "base/process_memory.h"
#include "base/procfs.h"
#include "mode/thread_entry.h"

G_STATIC_ASSERT((int)THREAD_STATES == ACTIVITIES && (int)THREAD_LOCK == ACTIVITY_GIL &&
		(int)THREAD_IO == ACTIVITY_IO);

/* A thread, as of the last tick. */
struct track {
	uint32_t lifetime;
	pid_t tid;
	u64 read_bytes, write_bytes;
	bool is_counted, has_ended, has_entry;
};

struct process {
	struct interval row; /* in the making */
	struct procfs_memory memory;
	u64 disk_word;
};

struct timekeeper {
	struct bpf_loader *loader;
	struct subjects *subjects;
	struct symbolizer *symbolizer;
	struct recording *recording;
	struct timeline *timeline;
	GHashTable *tracks; /* by id */
	GHashTable *by_tid;
	GTree *processes; /* by pid */
	u64 start_ns, last_ns;
};

static int compare_pids(const void *one, const void *other, void *unused)
{
	return GPOINTER_TO_INT(one) - GPOINTER_TO_INT(other);
}

struct timekeeper *timekeeper_new(struct bpf_loader *loader, struct subjects *subjects,
				  struct symbolizer *symbolizer, struct recording *recording,
				  u64 start_ns)
{
	struct timekeeper keeper = { loader,
				     subjects,
				     symbolizer,
				     recording,
				     &recording->timeline,
				     g_hash_table_new_full(NULL, NULL, NULL, g_free),
				     g_hash_table_new(NULL, NULL),
				     g_tree_new_full(compare_pids, NULL, NULL, g_free),
				     start_ns,
				     start_ns };

	return g_memdup2(&keeper, sizeof(keeper));
}

void timekeeper_free(struct timekeeper *keeper)
{
	if (!keeper)
		return;
	g_hash_table_unref(keeper->by_tid);
	g_hash_table_unref(keeper->tracks);
	g_tree_unref(keeper->processes);
	g_free(keeper);
}

static struct thread_lifetime *change_lifetime(struct timekeeper *keeper, const struct track *track)
{
	struct thread_lifetime *lifetime = timeline_lifetime(keeper->timeline, track->lifetime);

	lifetime->update = keeper->timeline->updates;
	return lifetime;
}

static void set_entry(struct timekeeper *keeper, struct track *track, struct entry entry)
{
	if (entry.name && !track->has_entry)
		change_lifetime(keeper, track)->entry = entry.name;
	track->has_entry |= entry.is_final;
}

static struct track *track_of(struct timekeeper *keeper, u64 thread, pid_t pid, pid_t tid)
{
	struct track *track = g_hash_table_lookup(keeper->tracks, GSIZE_TO_POINTER(thread));

	if (track)
		return track;

	u64 time_ns = keeper->last_ns - keeper->start_ns;
	struct thread_lifetime lifetime = {
		pid, tid, "", NULL, time_ns, time_ns, .update = keeper->timeline->updates
	};

	track = g_memdup2(&(struct track){ keeper->timeline->lifetimes->len, tid }, sizeof(*track));
	g_array_append_val(keeper->timeline->lifetimes, lifetime);
	g_hash_table_insert(keeper->tracks, GSIZE_TO_POINTER(thread), track);
	g_hash_table_insert(keeper->by_tid, GINT_TO_POINTER(tid), track);
	if (pid == tid)
		set_entry(keeper, track, (struct entry){ "main", true });
	return track;
}

uint32_t timekeeper_lifetime(struct timekeeper *keeper, u64 thread, pid_t pid, pid_t tid)
{
	return track_of(keeper, thread, pid, tid)->lifetime;
}

void timekeeper_note_birth(struct timekeeper *keeper, const struct thread_record *record)
{
	const struct record_header *header = &record->header;
	const struct subject *subject =
		subjects_get(keeper->subjects, (pid_t)header->pid, header->time_ns);

	set_entry(keeper, track_of(keeper, record->thread, (pid_t)header->pid, (pid_t)record->tid),
		  entry_from_descriptor(keeper->symbolizer, keeper->recording,
					subject_image_at(subject, header->time_ns),
					record->window));
}

void timekeeper_note_called(struct timekeeper *keeper, const struct called_thread *thread)
{
	struct thread_record record = { { .pid = thread->pid, .time_ns = keeper->last_ns },
					thread->blocked.thread,
					thread->tid };

	if (!record.thread || track_of(keeper, record.thread, thread->pid, thread->tid)->has_entry)
		return;
	if (memory_read(thread->tid, record.window, sizeof(record.window),
			thread->blocked.thread_pointer + THREAD_WINDOW_OFFSET) &&
	    !timeline_lifetime(keeper->timeline,
			       timekeeper_lifetime(keeper, record.thread, thread->pid, thread->tid))
		     ->entry)
		timekeeper_note_birth(keeper, &record);
	if (thread->has_stack)
		timekeeper_note_stack(keeper, thread->tid, thread->stack.stack);
}

void timekeeper_note_stack(struct timekeeper *keeper, pid_t tid, uint32_t stack)
{
	struct track *track = g_hash_table_lookup(keeper->by_tid, GINT_TO_POINTER(tid));

	if (track && !track->has_entry)
		set_entry(keeper, track, entry_from_stack(keeper->recording, stack));
}

static struct process *process_of(struct timekeeper *keeper, pid_t pid)
{
	struct process *process = g_tree_lookup(keeper->processes, GINT_TO_POINTER(pid));

	if (!process) {
		process = g_new0(struct process, 1);
		g_tree_insert(keeper->processes, GINT_TO_POINTER(pid), process);
	}
	return process;
}

static u64 advance(u64 *last, u64 now)
{
	u64 step = now > *last ? now - *last : 0;

	*last += step;
	return step;
}

static void count_thread(struct timekeeper *keeper, const struct thread_times *times, u64 now_ns)
{
	struct track *track = track_of(keeper, times->id, (pid_t)times->pid, (pid_t)times->tid);

	if (track->has_ended)
		return;

	struct interval *row = &process_of(keeper, (pid_t)times->pid)->row;
	struct thread_lifetime *lifetime = change_lifetime(keeper, track);
	u64 end_ns = times->state == THREAD_ENDED ? times->since_ns : MAX(now_ns, times->since_ns);
	g_autofree char *name = g_strndup(times->comm, COMM_BYTES);

	if (!track->is_counted)
		lifetime->start_ns = lifetime->end_ns =
			MAX(times->start_ns, keeper->start_ns) - keeper->start_ns;

	struct thread_span span = { lifetime->end_ns, .lifetime = track->lifetime };

	/* An entry can change while it is read, so the totals are the kernel's, and spans what they
	 * gain. */
	for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
		u64 total_ns = times->state_ns[activity] +
			       (times->state == activity ? end_ns - times->since_ns : 0);

		span.ns[activity] =
			total_ns > lifetime->ns[activity] ? total_ns - lifetime->ns[activity] : 0;
		lifetime->ns[activity] = total_ns;
	}
	lifetime->end_ns = MAX(lifetime->end_ns, end_ns - keeper->start_ns);
	lifetime->name = recording_string(keeper->recording, name);
	lifetime->tid = (pid_t)times->tid;
	timeline_add_span(keeper->timeline, &span);
	row->running_ns += span.ns[ACTIVITY_RUNNING];
	row->read_bytes += advance(&track->read_bytes, times->read_bytes - times->read_base);
	row->write_bytes += advance(&track->write_bytes, times->write_bytes - times->write_base);
	row->threads++;
	track->is_counted = true;
	track->has_ended = times->state == THREAD_ENDED;
}

/* The time with block I/O in flight since the last call. */
static u64 disk_time_ns(const struct timekeeper *keeper, pid_t pid, struct process *process,
			u64 now_ns)
{
	u64 word;

	if (bpf_map_lookup_elem(keeper->loader->disk_times_fd, &pid, &word) < 0)
		return 0;
	word = (word & ~DISK_FLIGHT_MASK) + (word & DISK_FLIGHT_MASK ? disk_time_word(now_ns) : 0);

	/* I/O that began after `now_ns` makes it negative. */
	s64 step = (s64)(word - process->disk_word);

	if (step <= 0)
		return 0;
	process->disk_word = word;
	return (u64)step >> DISK_FLIGHT_BITS << DISK_TIME_SHIFT;
}

static void end_rows(struct timekeeper *keeper, u64 now_ns)
{
	g_autoptr(GArray) gone = g_array_new(false, false, sizeof(pid_t));

	for (GTreeNode *node = g_tree_node_first(keeper->processes); node;
	     node = g_tree_node_next(node)) {
		struct process *process = g_tree_node_value(node);
		struct interval *row = &process->row;

		row->pid = GPOINTER_TO_INT(g_tree_node_key(node));
		if (!row->threads) {
			g_array_append_val(gone, row->pid);
			continue;
		}
		procfs_memory(row->pid, &process->memory);
		row->time_ns = keeper->last_ns - keeper->start_ns;
		row->length_ns = now_ns - keeper->last_ns;
		row->io_ns = disk_time_ns(keeper, row->pid, process, now_ns);
		row->io_ns = MIN(row->io_ns, row->length_ns);
		row->virtual_bytes = process->memory.virtual_bytes;
		row->data_bytes = process->memory.data_bytes;
		row->rss_bytes = process->memory.rss_bytes;
		g_array_append_vals(keeper->timeline->intervals, row, 1);
		*row = (struct interval){ 0 };
	}
	for (guint index = 0; index < gone->len; index++) {
		bpf_map_delete_elem(keeper->loader->disk_times_fd,
				    &g_array_index(gone, pid_t, index));
		g_tree_remove(keeper->processes,
			      GINT_TO_POINTER(g_array_index(gone, pid_t, index)));
	}
}

/* By the tick after its end, all of a thread's records have been taken. */
static gboolean forget_if_ended(void *id, void *pointer, void *by_tid)
{
	const struct track *track = pointer;

	if (track->has_ended && g_hash_table_lookup(by_tid, GINT_TO_POINTER(track->tid)) == track)
		g_hash_table_remove(by_tid, GINT_TO_POINTER(track->tid));
	return track->has_ended;
}

void timekeeper_tick(struct timekeeper *keeper, const GArray *threads, u64 now_ns)
{
	now_ns = MAX(now_ns, keeper->last_ns + 1);
	g_hash_table_foreach_remove(keeper->tracks, forget_if_ended, keeper->by_tid);
	for (guint index = 0; index < threads->len; index++)
		count_thread(keeper, &g_array_index(threads, struct thread_times, index), now_ns);
	end_rows(keeper, now_ns);
	keeper->last_ns = now_ns;
}
