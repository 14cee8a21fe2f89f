/*
 * Counts by line of own code: the rows of the view `own_lines`. A stack counts as `self` for its
 * innermost own line, whatever library, native or kernel code runs beneath that. A waker's frames
 * count for nothing.
 */
#pragma once

#include "recording/recording.h"

/* A function that a line calls directly, in the `own` view. */
struct own_callee {
	const struct frame *frame; /* one of its frames */
	uint64_t total;
	uint64_t self; /* the part of `total` in which no own code ran beneath it */

	/* Private. */
	uint64_t last_stack;
};

struct own_line {
	/* The recording's strings. Native code without line numbers has a row for each function. */
	const char *key_function; /* private */
	const char *file; /* the source file, or else the module; may be NULL */
	uint64_t line; /* 0 if unknown */

	const char *function; /* its plain name */
	const char *path; /* of the source file; may be NULL */
	uint64_t self, total;
	/* The callees with the greatest counts, the first by name among equals. May be NULL. */
	const struct own_callee *dearest_by_self, *dearest_by_total;
	bool has_changed; /* set with each change of the counts, for the table's user to clear */

	/* Private. */
	GHashTable *callees;
	uint64_t last_stack;
};

struct own_lines {
	GPtrArray *rows; /* of struct own_line; some may have a total of 0 */
	uint64_t outside; /* the count of stacks that have no own frame */
	/* Set before counting: a lambda or block counts for the function around it on its line. */
	bool merges_functions;

	/* Private. */
	const struct recording *recording;
	GHashTable *by_key;
	GPtrArray *by_frame;
	GArray *frames;
	uint64_t stacks_seen;
};

typedef struct own_lines OwnLines; /* for g_autoptr */

/* The recording is borrowed, and must not be compacted meanwhile. The table starts empty. */
struct own_lines *own_lines_new(const struct recording *recording);
void own_lines_free(struct own_lines *lines);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(OwnLines, own_lines_free)

/* Counts one stack. Returns the row that got it as `self`, or NULL if it has no own frame. */
struct own_line *own_lines_add(struct own_lines *lines, uint32_t stack, uint64_t count);

/* The row of the innermost own frame of a wait's waker, or NULL. Nothing is counted. */
const struct own_line *own_lines_of_waker(struct own_lines *lines, uint32_t stack);

/* Sets all counts to 0, as is needed once a frame has been revised. The rows keep their places. */
void own_lines_reset(struct own_lines *lines);

/* A new array that borrows the rows with any `self`, the greatest first. */
GPtrArray *own_lines_hottest(const struct own_lines *lines);
