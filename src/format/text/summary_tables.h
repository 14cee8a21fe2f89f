/* Writes a trace's flow log of calls and returns, and summary tables, as text. */
#pragma once

#include "format/summary_tables/summary_tables.h"

/* Writes the flow log from step `first` on, with a header line if `first` is 0. */
void summary_text_write_flow(const struct recording *recording, guint first, FILE *file);

void summary_text_write(const struct report_options *options, const struct recording *recording,
			FILE *file);

/* Allocations: a histogram of sizes for each operation, or whole stacks. */
void summary_text_write_heap(const struct report_options *options,
			     const struct recording *recording, FILE *file);
