/*
 * Clips samples, timelines and trace events to a time range. Times stay relative to the start of
 * capture, so the result can be clipped again with the same numbers.
 */
#pragma once

#include "recording/recording.h"

/* Half-open: [from_ns, to_ns). */
struct range {
	uint64_t from_ns, to_ns;
};

#define RANGE_NO_END G_MAXUINT64

/* The time that a recording covers. It has no end if the duration is unknown. */
struct range range_of_recording(const struct recording *recording);

static inline uint64_t range_length_ns(struct range range)
{
	return range.to_ns - range.from_ns;
}

/*
 * A sample's count within the range. A measured time is prorated over the sample's slice. Any other
 * count belongs to the slice's start.
 */
uint64_t range_clip_sample(struct range range, const struct recording *recording,
			   const struct sample *sample);

/*
 * Fills an empty timeline with the part of `whole` that is in the range. Thread lifetimes keep
 * their indexes, and those outside the range get a NULL name. Strings and stacks remain `whole`'s.
 */
void range_clip_timeline(struct range range, const struct timeline *whole, struct timeline *part);

/* A new array of the rows in the range. Rows without a time are all kept. */
GArray *range_clip_events(struct range range, const struct trace *trace, enum trace_table table);

/* Records the range in `part`, which was cut from `whole`, with notes on what is not exact. */
void range_describe(struct range range, const struct recording *whole, struct recording *part);
