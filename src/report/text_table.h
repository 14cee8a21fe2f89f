/* Tables for people: functions as top would list them, other views in columns, and comparisons. */
#pragma once

#include "report/formats.h"

void text_table_write(const struct report_options *options, const struct recording *recording,
		      FILE *file);
void text_table_write_comparison(const struct report_options *options,
				 const struct comparison *comparison, FILE *file);

/* The histogram of events' weights, if there is one. */
void text_table_write_weights(const struct recording *recording, FILE *file);
