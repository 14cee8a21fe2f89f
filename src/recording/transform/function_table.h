/* Self and total counts by function, updated incrementally. A waker's frames count in neither. */
#pragma once

#include "recording/recording.h"

/* The strings are the recording's. */
struct function_row {
	const char *name;
	const char *file; /* the source file, or else the module; may be NULL */
	const char *kind; /* from frame_kind_name() */
	uint64_t self; /* samples in which it is the innermost frame shown */
	uint64_t total; /* samples in which it is shown at all */
	uint64_t update; /* the last function_table_update() that changed the counts */

	/* Private. */
	uint64_t last_stack;
};

struct function_table {
	GPtrArray *rows; /* some may have a total of 0 */
	uint64_t updates;

	/* Private. */
	const struct recording *recording;
	struct view view;
	GHashTable *by_key;
	GPtrArray *by_frame;
	guint samples_seen, revisions_seen;
	uint64_t stacks_seen;
};

/* The recording is borrowed. The table is empty until it is updated. */
struct function_table *function_table_new(const struct recording *recording,
					  enum view_frames frames);
void function_table_free(struct function_table *table);

/* Counts the new samples. Those counted by an earlier call must have been sealed. */
void function_table_update(struct function_table *table);
