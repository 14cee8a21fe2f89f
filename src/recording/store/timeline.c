/* Writes and reads the tables of a timeline. */
#include "recording/store/store_private.h"

#define ACTIVITY_COLUMNS "running, runnable, io, gil, sleeping"
#define ACTIVITY_VALUES(ns)                                                                        \
	number((ns)[0]), number((ns)[1]), number((ns)[2]), number((ns)[3]), number((ns)[4])
/* Low enough that a sum of a few values cannot overflow. */
#define NUMBER_MAX (1ULL << 59)

static void write_spans_and_waits(struct store *store, const struct timeline *timeline)
{
	if (store->compactions != timeline->compactions) {
		store_execute(store,
			      "DELETE FROM _spans; DELETE FROM _waits; DELETE FROM _awaited");
		store->spans = store->waits = 0;
		store->compactions = timeline->compactions;
	}
	for (; store->spans < timeline->spans->len; store->spans++) {
		const struct thread_span *span = timeline_span(timeline, store->spans);

		STORE_INSERT(store, "spans", number(span->lifetime), number(span->start_ns),
			     ACTIVITY_VALUES(span->ns));
	}
	for (guint index = store->waits; index < timeline->waits->len; index++)
		if (timeline_wait(timeline, index)->awaited)
			STORE_INSERT(store, "awaited", number(index),
				     number(timeline_wait(timeline, index)->awaited));
	for (; store->waits < timeline->waits->len; store->waits++) {
		const struct thread_wait *wait = timeline_wait(timeline, store->waits);

		STORE_INSERT(store, "waits", number(wait->lifetime), number(wait->start_ns),
			     number(wait->woken_ns), number(wait->end_ns),
			     text(activity_name(wait->activity)), number(wait->stack),
			     text(wait->waker), number(wait->waker_tid), number(wait->waker_stack));
	}
}

void store_write_timeline(struct store *store)
{
	const struct timeline *timeline = &store->recording->timeline;

	for (; store->intervals < timeline->intervals->len; store->intervals++) {
		const struct interval *row = timeline_interval(timeline, store->intervals);

		STORE_INSERT(store, "intervals", number(row->time_ns), number(row->length_ns),
			     number(row->pid), number(row->running_ns), number(row->io_ns),
			     number(row->virtual_bytes), number(row->data_bytes),
			     number(row->rss_bytes), number(row->read_bytes),
			     number(row->write_bytes), number(row->threads));
	}
	for (guint id = 0; id < timeline->lifetimes->len; id++) {
		const struct thread_lifetime *row = timeline_lifetime(timeline, id);

		if (row->update >= store->updates)
			STORE_INSERT(store, "lives", number(id), number(row->pid), number(row->tid),
				     text(row->name), text(row->entry), number(row->start_ns),
				     number(row->end_ns), ACTIVITY_VALUES(row->ns),
				     text(row->script_name));
	}
	store->updates = timeline->updates;
	if (!store->contents.no_samples)
		write_spans_and_waits(store, timeline);
}

/* Returns false if a value is negative, or not below NUMBER_MAX. */
static bool numbers_at(sqlite3_stmt *row, int column, uint64_t *numbers, size_t count)
{
	uint64_t all = 0;

	for (size_t index = 0; index < count; index++)
		all |= numbers[index] = number_at(row, column++);
	return all < NUMBER_MAX;
}

static bool read_interval(struct reader *reader, sqlite3_stmt *row)
{
	uint64_t values[11];
	bool sane = numbers_at(row, 0, values, G_N_ELEMENTS(values));
	struct interval interval = { values[0], values[1],	    values[2], values[3],
				     values[4], values[5],	    values[6], values[7],
				     values[8], (int32_t)values[9], values[10] };

	g_array_append_val(reader->recording->timeline.intervals, interval);
	return sane && interval.length_ns;
}

static bool read_lifetime(struct reader *reader, sqlite3_stmt *row)
{
	GArray *lifetimes = reader->recording->timeline.lifetimes;
	uint64_t values[5];
	bool sane = numbers_at(row, 0, values, G_N_ELEMENTS(values)) && values[0] == lifetimes->len;
	struct thread_lifetime lifetime = { (int32_t)values[1],
					    (int32_t)values[2],
					    recording_string(reader->recording, text_at(row, 5)),
					    recording_string(reader->recording, text_at(row, 6)),
					    values[3],
					    values[4] };

	sane &= numbers_at(row, 7, lifetime.ns, ACTIVITIES);
	lifetime.script_name = recording_string(reader->recording, text_at(row, 7 + ACTIVITIES));
	g_array_append_val(lifetimes, lifetime);
	return sane && lifetime.name && lifetime.start_ns <= lifetime.end_ns;
}

static bool read_span(struct reader *reader, sqlite3_stmt *row)
{
	struct timeline *timeline = &reader->recording->timeline;
	struct thread_span span = { .lifetime = number_at(row, 0) };
	bool sane =
		numbers_at(row, 1, &span.start_ns, 1) && numbers_at(row, 2, span.ns, ACTIVITIES);

	g_array_append_val(timeline->spans, span);
	return sane && span.lifetime < timeline->lifetimes->len;
}

static bool read_wait(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;
	uint64_t values[7];
	bool sane = numbers_at(row, 0, values, G_N_ELEMENTS(values));
	struct thread_wait wait = {
		values[0],	    values[1],
		values[2],	    recording_string(recording, text_at(row, 7)),
		(int32_t)values[3], values[4],
		values[5],	    values[6]
	};

	while (wait.activity < ACTIVITIES &&
	       g_strcmp0(text_at(row, 8), activity_name(wait.activity)))
		wait.activity++;
	g_array_append_val(recording->timeline.waits, wait);
	return sane && wait.activity < ACTIVITIES &&
	       wait.lifetime < recording->timeline.lifetimes->len &&
	       MAX(wait.stack, wait.waker_stack) < recording->stacks->len &&
	       wait.start_ns <= wait.woken_ns && wait.woken_ns <= wait.end_ns;
}

#define LIFETIME_COLUMNS "id, pid, tid, start_ns, end_ns, name, entry, " ACTIVITY_COLUMNS

bool store_read_timeline(struct reader *reader, GError **error)
{
	bool has_script_names = store_has_column(reader, "lives", "script_name");

	return store_read_rows(reader, "intervals",
			       "time_ns, length_ns, running_ns, io_ns, virtual_bytes, data_bytes, "
			       "rss_bytes, read_bytes, write_bytes, pid, threads",
			       read_interval, error) &&
	       store_read_rows(reader, "lives",
			       has_script_names ? LIFETIME_COLUMNS ", script_name"
						: LIFETIME_COLUMNS ", NULL",
			       read_lifetime, error) &&
	       store_read_rows(reader, "spans", "life, start_ns, " ACTIVITY_COLUMNS, read_span,
			       error) &&
	       store_read_rows(reader, "waits",
			       "start_ns, woken_ns, end_ns, waker_tid, life, stack, waker_stack, "
			       "waker, activity",
			       read_wait, error);
}
