/* A timeline as text: a row for each process and interval, and then the threads. */
#pragma once

#include "format/output/table.h"

/* A cursor for writing rows incrementally. timeline_rows_clear() frees what it holds. */
struct timeline_rows {
	/* A process's entry functions get a line of their own when they change, to fit 80 columns.
	 */
	bool for_people;

	/* Private. */
	GHashTable *entries; /* pid -> the text last written */
	guint intervals, lifetimes;
	GArray *alive; /* indexes of the thread lifetimes near the current interval */
	guint next_alive;
};

/* Writes the rows added since the last call. The first call also writes the header. */
void timeline_text_write_rows(struct timeline_rows *rows, const struct recording *recording,
			      FILE *file);
void timeline_rows_clear(struct timeline_rows *rows);

void timeline_text_write_threads(const struct recording *recording, FILE *file);

/* The same as a new table for fitted_table_write(), of at most `limit` rows unless that is 0. */
struct table *timeline_text_thread_table(const struct recording *recording, uint32_t limit);
