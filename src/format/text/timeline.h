/* A timeline as text: a row for each process and interval, and then the threads. */
#pragma once

#include <stdio.h>

#include "recording/recording.h"

/* A cursor for writing rows incrementally. Zero it first; timeline_rows_clear() frees it. */
struct timeline_rows {
	guint intervals, lifetimes;
	GArray *alive; /* indexes of the thread lifetimes near the current interval */
	guint next_alive;
};

/* Writes the rows added since the last call. The first call also writes the header. */
void timeline_text_write_rows(struct timeline_rows *rows, const struct recording *recording,
			      FILE *file);
void timeline_rows_clear(struct timeline_rows *rows);

void timeline_text_write_threads(const struct recording *recording, FILE *file);
