/* Writes and reads what capture recorded of threads' states, and writes the view of their times. */
#include "recording/store/store_private.h"

#include "recording/state/thread_states.h"

struct sample_part {
	uint64_t row, count;
	enum scheduling scheduling;
};

static bool continues_row(const struct sample *last, const struct sample *next)
{
	return last->scheduling != SCHEDULING_UNRECORDED && next->scheduling > last->scheduling &&
	       next->time_ns == last->time_ns && next->thread == last->thread &&
	       next->stack == last->stack && next->tags == last->tags && next->task == last->task;
}

struct sample store_sample_row(const struct recording *recording, guint *index)
{
	struct sample row = *recording_sample(recording, *index);

	while (++*index < recording->samples->len &&
	       continues_row(recording_sample(recording, *index - 1),
			     recording_sample(recording, *index)))
		row.count += recording_sample(recording, *index)->count;
	return row;
}

static void write_thread_states(struct store *store)
{
	g_autoptr(GArray) rows = thread_states_new(store->recording);

	store_execute(store, "DELETE FROM _thread_states");
	for (guint index = 0; index < rows->len; index++) {
		const struct thread_state_row *row =
			&g_array_index(rows, struct thread_state_row, index);

		STORE_INSERT(store, "thread_states", number(row->pid), number(row->tid),
			     text(row->name), text(state_info(row->state)->name),
			     number(row->is_idle), number(row->time_ns));
	}
}

void store_write_states(struct store *store)
{
	const struct recording *recording = store->recording;

	for (guint end = store->samples, row = store->sample_rows; end < recording->samples->len;
	     row++) {
		guint index = end;

		store_sample_row(recording, &end);
		for (; index < end; index++) {
			const struct sample *part = recording_sample(recording, index);

			if (part->scheduling != SCHEDULING_UNRECORDED)
				STORE_INSERT(store, "sample_states", number(row),
					     number(part->scheduling), number(part->count));
		}
	}
	/* What is idle depends on the whole capture, so this cannot be added to bit by bit. */
	if (store->is_last)
		write_thread_states(store);
}

static bool read_sample_part(struct reader *reader, sqlite3_stmt *row)
{
	struct sample_part part = { number_at(row, 0), number_at(row, 2), number_at(row, 1) };

	g_array_append_val(reader->sample_parts, part);
	return part.count && number_at(row, 1) < SCHEDULINGS;
}

/* Returns false unless the parts are in order, and those of each row add up to it. */
static bool split_samples(struct recording *recording, const GArray *parts)
{
	g_autoptr(GArray) rows = g_array_copy(recording->samples);
	const struct sample_part *part = (const void *)parts->data, *end = part + parts->len;

	g_array_set_size(recording->samples, 0);
	for (guint index = 0; index < rows->len; index++) {
		struct sample sample = g_array_index(rows, struct sample, index);
		uint64_t left = sample.count;

		if (part == end || part->row != index) {
			g_array_append_val(recording->samples, sample);
			continue;
		}
		for (; part < end && part->row == index && part->count <= left; part++) {
			sample.scheduling = part->scheduling;
			sample.count = part->count;
			left -= part->count;
			g_array_append_val(recording->samples, sample);
		}
		if (left)
			return false;
	}
	recording->sealed = recording->samples->len;
	return part == end;
}

static bool read_awaited(struct reader *reader, sqlite3_stmt *row)
{
	const struct timeline *timeline = &reader->recording->timeline;

	if (number_at(row, 0) >= timeline->waits->len || number_at(row, 1) >= AWAITED_KINDS)
		return false;
	timeline_wait(timeline, number_at(row, 0))->awaited = number_at(row, 1);
	return true;
}

bool store_read_states(struct reader *reader, GError **error)
{
	g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct sample_part));

	reader->sample_parts = parts;

	bool is_read = store_read_rows_if_any(reader, "sample_states", "sample, scheduling, count",
					      read_sample_part, error);

	reader->sample_parts = NULL;
	return is_read &&
	       (!parts->len || split_samples(reader->recording, parts) ||
		store_damaged(error, "its table of sample_states makes no sense")) &&
	       store_read_rows_if_any(reader, "awaited", "wait, awaited", read_awaited, error);
}
