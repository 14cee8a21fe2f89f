/* One row of `transect top`. It holds copies: a paused screen outlives the recording's strings. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL,
	TOP_BY_NAME,
	TOP_ORDERS,
};

struct top_row {
	uint64_t counts[TOP_BY_NAME];
	char *name;
	char *text; /* one or more lines */
	char *path; /* of a line of source that has yet to be put into `text`; or NULL */
	uint64_t line;
};
