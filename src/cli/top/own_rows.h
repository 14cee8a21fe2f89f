/* The parts of `transect top` that are in terms of own code. */
#pragma once

#include "cli/top/row.h"
#include "recording/recording.h"

/*
 * Adds a row for each own line, laid out for `columns`, and for each place outside own code. `sums`
 * has the recording's samples.
 */
void own_rows_add_lines(GArray *rows, const struct recording *recording, const GArray *sums,
			int columns);

/* Adds its line of source to a row, once. That searches the file, so do it only when needed. */
void own_rows_fetch_source(struct top_row *row, const struct recording *recording);

/* The rest return new strings. */

/* "libraries 71% (activerecord 52%), kernel 12%, own code 9%", in at most `columns`. */
char *own_rows_describe_kinds(const struct recording *recording, const GArray *sums, int columns);

/* The place that most of these samples are at: an own line, or else a hint. */
char *own_rows_describe_hottest(const struct recording *recording, const struct sample *samples,
				guint count, int columns);
