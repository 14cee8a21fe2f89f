/*
 * A public view as a table for people: times and sizes in units, and no wider than the terminal
 * where that can be done. Scripts get the view's own columns instead.
 */
#pragma once

#include "format/output/table.h"

/* `table` has the rows of `view`. A column's name says what its numbers are, as "_ns" does. */
void fitted_table_write(const struct report_options *options, const struct recording *recording,
			const char *view, const struct table *table, FILE *file);
