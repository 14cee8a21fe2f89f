/* The output formats. Each renders a recording, and knows nothing of how it was captured. */
#pragma once

#include <stdio.h>

#include "report/view.h"

struct format {
	const char *name;
	const char *ending;
	/* The caller checks the stream for errors. */
	void (*write)(const struct view *view, const struct recording *recording, FILE *file);
};

extern const struct format text_format;
extern const struct format folded_format;

/* These return NULL if there is no such format. */
const struct format *format_by_name(const char *name);
const struct format *format_for_path(const char *path);

/* All names or all endings, for messages. The caller frees the list. */
char *format_list(bool endings);
