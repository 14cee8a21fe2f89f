/* For formats that list stacks as text: renders each, merges equal ones, and orders them. */
#pragma once

#include <stdio.h>

#include "recording/text/label.h"
#include "recording/transform/sums.h"

struct record_format {
	/* Spells a frame. It is called once for each. */
	void (*label)(const struct view *view, const struct frame *frame, GString *text);
	/* Spells a stack, outermost frame first in `frames` and `labels`, without its count. */
	void (*render)(const struct view *view, const struct thread *thread,
		       const struct frame *const *frames, const char *const *labels, size_t count,
		       GString *text);
	/* What stands before and after a record's count. */
	const char *before_count;
	const char *after_count;
	enum sums_threads threads; /* what `render` tells apart */
};

/* Writes the records, least frequent first. */
void records_write(const struct record_format *format, const struct view *view,
		   const struct recording *recording, FILE *file);

/* Whether the separator of `view->delimited` belongs before the frame at `index`. */
bool records_delimit(const struct view *view, const struct frame *const *frames, size_t index);
