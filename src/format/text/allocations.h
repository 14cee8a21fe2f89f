/* Allocations as text: a histogram of sizes for each operation, or whole stacks. */
#pragma once

#include "format/formats.h"

void heap_text_write(const struct report_options *options, const struct recording *recording,
		     FILE *file);
