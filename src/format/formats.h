/* The output formats. Each renders a recording, and knows nothing of how it was captured. */
#pragma once

#include <stdio.h>

#include "recording/text/label.h"
#include "recording/transform/comparison.h"

struct report_options {
	struct view view;
	bool frames_given; /* `view.frames` was asked for, now or when recording */
	bool for_people; /* it goes to a terminal, and no option chose the format */
	int terminal_columns; /* with `for_people`; 0 if not known */
	bool uses_bold; /* the terminal's escapes may be used */
	bool no_heading; /* text omits what was already printed during capture */
	bool as_dump; /* text and JSON list the threads of a dump */
	bool no_source;
	bool all_source; /* or else only the hot lines of libraries */
	bool few_label_values; /* pprof omits the labels for a waker's stack and a script name */
	const char *table; /* a public view, for text, CSV and JSON; may be NULL */
	uint32_t rows; /* of a table; 0 for all */
	bool by_total; /* functions are ordered by total, not self */
};

enum format_traits {
	FORMAT_BINARY = 1 << 0,
	FORMAT_TIMED = 1 << 1, /* records when samples were taken */
	FORMAT_SOURCE = 1 << 2, /* embeds source files */
	FORMAT_TABLE = 1 << 3, /* obeys `table` */
	FORMAT_SLICES = 1 << 4, /* holds a trace's individual calls, even if not asked for */
};

/* An output format. Its writers report no errors: the caller checks the stream. */
struct format {
	const char *name;
	const char *ending;
	void (*write)(const struct report_options *options, const struct recording *recording,
		      FILE *file);
	/* NULL if the format cannot show a comparison. */
	void (*write_comparison)(const struct report_options *options,
				 const struct comparison *comparison, FILE *file);
	unsigned int traits;
};

extern const struct format recording_format, summary_format, text_format, folded_format,
	html_format, svg_format, pprof_format, speedscope_format, chrome_trace_format, csv_format,
	json_format;

/* These return NULL if there is no such format. */
const struct format *format_by_name(const char *name);
const struct format *format_for_path(const char *path);

/* A new string of format names or file suffixes; if `comparing`, of those that can show a diff. */
char *format_list(bool endings, bool comparing);
