/* Shared by the text and folded formats: renders each stack, merges equal ones, and sorts them. */
#pragma once

#include <stdio.h>

#include "recording/text/label.h"
#include "recording/transform/sums.h"

struct record_frame {
	const struct frame *frame;
	const char *label;
};

struct record_format {
	/* Appends a frame's label to `text`. It is called once per frame, and the result cached. */
	void (*label)(const struct view *view, const struct frame *frame, GString *text);
	/* Appends a stack, without its count. `frames` has the outermost first. */
	void (*render)(const struct view *view, const struct thread *thread,
		       const struct record_frame *frames, size_t count, GString *text);
	/* The text written before and after a record's count. */
	const char *before_count;
	const char *after_count;
	enum sums_threads threads; /* which threads `render` distinguishes */
};

/* Writes the records, least frequent first. */
void records_write(const struct record_format *format, const struct view *view,
		   const struct recording *recording, FILE *file);

/* Whether the separator of `view->delimited` belongs before the frame at `index`. */
bool records_delimit(const struct view *view, const struct record_frame *frames, size_t index);
