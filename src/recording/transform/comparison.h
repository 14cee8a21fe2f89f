/* Compares two recordings by function, and tests whether each change exceeds sampling noise. */
#pragma once

#include "recording/recording.h"

/* The G-test's critical value for p = 0.0001. */
#define COMPARISON_NOISE_LIMIT 15.137

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDES,
};

struct comparison {
	/* Set by the caller, and borrowed. */
	struct recording *recordings[SIDES];
	const char *names[SIDES]; /* safe to print */
	bool absolute; /* compares amounts, not shares */

	double percent_per_count[SIDES];
	bool knows_noise; /* counts are samples */

	/* Private. */
	GHashTable *locations;
};

struct frame_location {
	const char *file, *path; /* may be NULL */
	uint32_t line;
};

struct change {
	uint64_t counts[SIDES];
	double percents[SIDES];
	double points; /* after minus before, in percentage points */
	bool is_noise;
};

struct comparison_row {
	const char *name; /* the strings are the recordings' */
	const char *file;
	const char *kind; /* from frame_kind_name() */
	struct change self, total;
};

/*
 * Unifies both recordings' frames (matching.h), so their views must have been set. Fails if units
 * differ, or one has no samples.
 */
bool comparison_prepare(struct comparison *comparison, GError **error);
void comparison_clear(struct comparison *comparison);

/* Switches a prepared comparison to amounts, as if `absolute` had been set. */
void comparison_use_amounts(struct comparison *comparison);

/* Where a frame of either recording was before it was unified. `frame` may be NULL. */
struct frame_location comparison_location(const struct comparison *comparison,
					  const struct frame *frame);

struct change comparison_change(const struct comparison *comparison, const uint64_t counts[SIDES]);

/* A new array of struct comparison_row: changes beyond noise first, and the largest of those. */
GArray *comparison_rows(const struct comparison *comparison, enum view_frames frames,
			bool by_total);
