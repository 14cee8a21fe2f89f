/* The unit of a sample's count. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum unit_kind {
	UNIT_SAMPLES,
	UNIT_EVENTS,
	UNIT_CPU_US,
	UNIT_CPU_NS,
	UNIT_WALL_US,
	UNIT_OFF_CPU_US,
	UNIT_SELF_NS, /* of traced calls */
	UNIT_IMPORT_NS,
	UNIT_PAUSE_NS, /* of the garbage collector */
	UNIT_OBJECTS,
	UNIT_ALLOCATED_BYTES,
	UNIT_LIVE_BYTES,
	UNIT_PEAK_BYTES,
	UNIT_OTHER, /* an event's argument, or a value of another profiler's */
};

enum unit_scale {
	SCALE_NANOSECONDS,
	SCALE_MICROSECONDS,
	SCALE_MILLISECONDS,
	SCALE_SECONDS,
	SCALE_BYTES,
	SCALE_OTHER, /* including a plain count */
};

/*
 * The name is a pprof sample type and its unit, as in "inuse_space bytes", or the type alone for a
 * count. It is a public value of the view `about`, so files identify the unit by it.
 */
struct unit {
	const char *name;
	enum unit_kind kind;
	enum unit_scale scale;
	size_t type_length; /* of the name's first part */
	const char *scale_name; /* its second part, or "count" */
};

/* `kind` is not UNIT_OTHER. */
struct unit unit_of_kind(enum unit_kind kind);

/* The result points into `name`. */
struct unit unit_by_name(const char *name);

static inline bool unit_is_time(struct unit unit)
{
	return unit.scale <= SCALE_SECONDS;
}
