/* Writes the summary tables of a trace or of allocations as text. */
#pragma once

#include "format/summary_tables/summary_tables.h"

void summary_text_write(const struct report_options *options, const struct recording *recording,
			FILE *file);

/* Allocations: a histogram of sizes for each operation, or whole stacks. */
void summary_text_write_heap(const struct report_options *options,
			     const struct recording *recording, FILE *file);
