/* A trace as text: its flow, and its sheets. */
#pragma once

#include "format/summary_tables/summary_tables.h"

/* Writes the steps from `first` on, after the head of the log if that is 0. */
void sheets_text_write_flow(const struct recording *recording, guint first, FILE *file);

void sheets_text_write(const struct report_options *options, const struct recording *recording,
		       FILE *file);

/* `view` is that of its stacks. */
void sheets_text_write_one(const struct view *view, const struct recording *recording,
			   const struct sheet *sheet, FILE *file);
