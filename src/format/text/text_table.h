/* Tables for people: functions as top would list them, other views in columns, and comparisons. */
#pragma once

#include "format/output/table.h"

/* Writes what goes under a row. */
typedef void row_follower(void *context, size_t row, FILE *file);

/* Columns of numbers are set to the right. `follow` may be NULL. */
void text_table_write_columns(const struct table *table, row_follower *follow, void *context,
			      FILE *file);

void text_table_write(const struct report_options *options, const struct recording *recording,
		      FILE *file);
void text_table_write_comparison(const struct report_options *options,
				 const struct comparison *comparison, FILE *file);

/* The histogram of events' weights, if there is one. */
void text_table_write_weights(const struct recording *recording, FILE *file);

/* Ends a histogram's line. */
void text_table_write_bar(uint64_t count, uint64_t most, FILE *file);

void text_table_write_left_out(size_t count, FILE *file);
