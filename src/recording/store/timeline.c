/* Writes and reads the tables of a timeline. */
#include "recording/store/store_private.h"

#define ACTIVITY_COLUMNS "running, runnable, io, gil, sleeping"
/* Low enough that a sum of a few values cannot overflow. */
#define NUMBER_MAX (1ULL << 59)

static void bind_numbers(sqlite3_stmt *statement, int column, const uint64_t *numbers, size_t count)
{
	for (size_t index = 0; index < count; index++)
		bind_number(statement, column++, numbers[index]);
}

static void bind_interval(const struct store *store, sqlite3_stmt *statement, int column,
			  guint index)
{
	const struct interval *row = timeline_interval(&store->recording->timeline, index);
	const uint64_t numbers[] = { row->time_ns,     row->length_ns, row->pid,
				     row->running_ns,  row->io_ns,     row->virtual_bytes,
				     row->data_bytes,  row->rss_bytes, row->read_bytes,
				     row->write_bytes, row->threads };

	bind_numbers(statement, column, numbers, G_N_ELEMENTS(numbers));
}

static void bind_lifetime(const struct store *store, sqlite3_stmt *statement, int column,
			  guint index)
{
	const struct thread_lifetime *lifetime =
		timeline_lifetime(&store->recording->timeline, index);

	bind_numbers(statement, column, (uint64_t[]){ index, lifetime->pid, lifetime->tid }, 3);
	bind_text(statement, column + 3, lifetime->name);
	bind_text(statement, column + 4, lifetime->entry);
	bind_numbers(statement, column + 5, (uint64_t[]){ lifetime->start_ns, lifetime->end_ns },
		     2);
	bind_numbers(statement, column + 7, lifetime->ns, ACTIVITIES);
}

static void bind_span(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct thread_span *span = timeline_span(&store->recording->timeline, index);

	bind_numbers(statement, column, (uint64_t[]){ span->lifetime, span->start_ns }, 2);
	bind_numbers(statement, column + 2, span->ns, ACTIVITIES);
}

static void bind_wait(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct thread_wait *wait = timeline_wait(&store->recording->timeline, index);

	bind_numbers(statement, column,
		     (uint64_t[]){ wait->lifetime, wait->start_ns, wait->woken_ns, wait->end_ns },
		     4);
	bind_text(statement, column + 4, activity_name(wait->activity));
	bind_number(statement, column + 5, wait->stack);
	bind_text(statement, column + 6, wait->waker);
	bind_numbers(statement, column + 7, (uint64_t[]){ wait->waker_tid, wait->waker_stack }, 2);
}

static void write_changed_lifetimes(struct store *store)
{
	const struct timeline *timeline = &store->recording->timeline;

	for (guint first = 0, end; first < timeline->lifetimes->len; first = end + 1) {
		for (end = first; end < timeline->lifetimes->len &&
				  timeline_lifetime(timeline, end)->update >= store->updates;)
			end++;
		store_insert(store, "_lives", 12, bind_lifetime, &first, end);
	}
	store->updates = timeline->updates;
}

void store_write_timeline(struct store *store)
{
	const struct timeline *timeline = &store->recording->timeline;

	store_insert(store, "_intervals", 11, bind_interval, &store->intervals,
		     timeline->intervals->len);
	write_changed_lifetimes(store);
	if (store->contents.no_samples)
		return;
	if (store->compactions != timeline->compactions) {
		store_execute(store, "DELETE FROM _spans; DELETE FROM _waits");
		store->spans = store->waits = 0;
		store->compactions = timeline->compactions;
	}
	store_insert(store, "_spans", 7, bind_span, &store->spans, timeline->spans->len);
	store_insert(store, "_waits", 9, bind_wait, &store->waits, timeline->waits->len);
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

bool store_read_timeline(struct reader *reader, GError **error)
{
	return store_read_rows(reader, "intervals",
			       "time_ns, length_ns, running_ns, io_ns, virtual_bytes, data_bytes, "
			       "rss_bytes, read_bytes, write_bytes, pid, threads",
			       read_interval, error) &&
	       store_read_rows(reader, "lives",
			       "id, pid, tid, start_ns, end_ns, name, entry, " ACTIVITY_COLUMNS,
			       read_lifetime, error) &&
	       store_read_rows(reader, "spans", "life, start_ns, " ACTIVITY_COLUMNS, read_span,
			       error) &&
	       store_read_rows(reader, "waits",
			       "start_ns, woken_ns, end_ns, waker_tid, life, stack, waker_stack, "
			       "waker, activity",
			       read_wait, error);
}
