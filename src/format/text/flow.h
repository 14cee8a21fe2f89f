/* Writes a trace's log of entries and returns as text, in as many pieces as it arrives in. */
#pragma once

#include "format/formats.h"

/* Set `view`, zero the rest, and end with flow_log_clear(). */
struct flow_log {
	struct view view; /* --frames own and --hide leave calls out */

	/* Private. */
	GHashTable *threads;
};

/* Writes the steps from `first` on, with a header line if that is 0. */
void flow_log_write(struct flow_log *log, const struct recording *recording, guint first,
		    FILE *file);
void flow_log_clear(struct flow_log *log);
