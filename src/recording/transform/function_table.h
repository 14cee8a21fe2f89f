/* Self and total counts by function. A waker's frames count in neither. */
#pragma once

#include "recording/recording.h"

/* The strings are the recording's. */
struct function_row {
	const char *name;
	const char *file; /* the source file, or else the module; may be NULL */
	const char *kind; /* from frame_kind_name() */
	uint64_t self; /* samples in which it is the innermost frame shown */
	uint64_t total; /* samples in which it is shown at all */
	bool has_changed; /* set with each change of the counts, for the table's user to clear */

	/* Private. */
	uint64_t last_stack;
};

struct function_table {
	GPtrArray *rows; /* some may have a total of 0 */

	/* Private. */
	const struct recording *recording;
	struct view view;
	GHashTable *by_key;
	GPtrArray *by_frame;
	uint64_t stacks_seen;
};

/* The recording is borrowed. The table starts empty. */
struct function_table *function_table_new(const struct recording *recording,
					  enum view_frames frames);
void function_table_free(struct function_table *table);

/* A new table with all of the recording's samples. */
struct function_table *function_table_of(const struct recording *recording,
					 enum view_frames frames);

/* Counts an array from sums_new(). */
void function_table_add(struct function_table *table, const GArray *sums);

/* Sets all counts to 0, as is needed once a frame has been revised. The rows keep their places. */
void function_table_reset(struct function_table *table);
