#include "recording/state/thread_states.h"

#include "recording/transform/sums.h"

#define NS_PER_US 1000

/* One thread's time, by state and by whether it is idle. */
struct state_times {
	uint64_t ns[STATES][2];
};

static void add_rows(GArray *rows, int32_t pid, int32_t tid, const char *name,
		     const struct state_times *times)
{
	for (enum state state = 0; state < STATES; state++) {
		for (int is_idle = 0; is_idle < 2; is_idle++) {
			struct thread_state_row row = { pid,   tid,	name,
							state, is_idle, times->ns[state][is_idle] };

			if (row.time_ns)
				g_array_append_val(rows, row);
		}
	}
}

static void add_samples(GArray *rows, struct state_classifier *classifier,
			const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(
		recording, (struct sums_grouping){ .threads = SUMS_BY_TRACK, .by_state = true });
	const struct sample *sum = (const void *)sums->data;

	for (guint index = 0; index < sums->len;) {
		uint32_t id = sum[index].thread;
		const struct thread *thread = recording_thread(recording, id);
		struct state_times times = { 0 };

		for (; index < sums->len && sum[index].thread == id; index++) {
			struct classified found = state_of(classifier, &sum[index]);

			times.ns[found.state][found.is_idle] += sum[index].count * NS_PER_US;
		}
		add_rows(rows, thread->pid, thread->tid, thread->name, &times);
	}
}

static void add_timeline(GArray *rows, struct state_classifier *classifier,
			 const struct timeline *timeline)
{
	g_autofree struct state_times *times = g_new0(struct state_times, timeline->lifetimes->len);

	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const uint64_t *ns = timeline_lifetime(timeline, index)->ns;

		times[index].ns[STATE_RUNNING][false] = ns[ACTIVITY_RUNNING];
		times[index].ns[STATE_PREEMPTED][false] = ns[ACTIVITY_RUNNABLE];
		times[index].ns[STATE_INTERPRETER_LOCK][false] = ns[ACTIVITY_GIL];
		times[index].ns[STATE_OTHER][false] = ns[ACTIVITY_IO] + ns[ACTIVITY_SLEEPING];
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);
		struct state_times *thread = &times[wait->lifetime];

		if (wait->activity != ACTIVITY_IO && wait->activity != ACTIVITY_SLEEPING)
			continue;

		struct classified found = state_of_wait(classifier, wait);
		uint64_t ns = MIN(wait->woken_ns - wait->start_ns, thread->ns[STATE_OTHER][false]);

		thread->ns[STATE_OTHER][false] -= ns;
		thread->ns[found.state][found.is_idle] += ns;
	}
	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const struct thread_lifetime *thread = timeline_lifetime(timeline, index);

		add_rows(rows, thread->pid, thread->tid, thread->name, &times[index]);
	}
}

static int compare_rows(const void *one_pointer, const void *other_pointer)
{
	const struct thread_state_row *one = one_pointer, *other = other_pointer;

	if (one->pid != other->pid)
		return one->pid < other->pid ? -1 : 1;
	return (one->tid > other->tid) - (one->tid < other->tid);
}

GArray *thread_states_new(const struct recording *recording)
{
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);
	GArray *rows = g_array_new(false, false, sizeof(struct thread_state_row));

	if (state_applies_to(recording))
		add_samples(rows, classifier, recording);
	else
		add_timeline(rows, classifier, &recording->timeline);
	/* The sort is stable. */
	g_array_sort(rows, compare_rows);
	return rows;
}
