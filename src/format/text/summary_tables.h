/* Writes a trace as text: its flow log of calls and returns, and its summary tables. */
#pragma once

#include "format/summary_tables/summary_tables.h"

/* Writes the flow log from step `first` on, with a header line if `first` is 0. */
void summary_text_write_flow(const struct recording *recording, guint first, FILE *file);

void summary_text_write(const struct report_options *options, const struct recording *recording,
			FILE *file);

/* Writes one table. `view` applies to the stacks under its rows. */
void summary_text_write_one(const struct view *view, const struct recording *recording,
			    const struct summary_table *summary, FILE *file);
