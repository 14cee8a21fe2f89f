/* A timeline as text: a row for each process and interval, and then the threads. */
#pragma once

#include <stdio.h>

#include "recording/recording.h"

/* Where the rows have got to. Start with all zero, and clear it at the end. */
struct timeline_rows {
	guint intervals, lifetimes;
	GArray *alive; /* indexes of lives */
	guint next_alive;
};

/* Writes the rows that are new, after the head of the table if they are the first. */
void timeline_text_write_rows(struct timeline_rows *rows, const struct recording *recording,
			      FILE *file);
void timeline_rows_clear(struct timeline_rows *rows);

void timeline_text_write_threads(const struct recording *recording, FILE *file);
