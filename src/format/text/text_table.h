/* Aligned text tables: a top-like list of functions, other SQL views, and comparisons. */
#pragma once

#include "format/output/table.h"

/* A callback that writes extra lines under a row. */
typedef void row_follower(void *context, size_t row, FILE *file);

/* Numeric columns are right-aligned. `follow` may be NULL. */
void text_table_write_columns(const struct table *table, row_follower *follow, void *context,
			      FILE *file);

void text_table_write(const struct report_options *options, const struct recording *recording,
		      FILE *file);
void text_table_write_comparison(const struct report_options *options,
				 const struct comparison *comparison, FILE *file);

/* The histogram of events' weights, if there is one. */
void text_table_write_weights(const struct recording *recording, FILE *file);

/* Ends a histogram's line with a bar, which is full when `count` equals `most`. */
void text_table_write_bar(uint64_t count, uint64_t most, FILE *file);

void text_table_write_left_out(size_t count, FILE *file);
