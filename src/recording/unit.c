#include "recording/unit.h"

#include <string.h>

static const char *const names[UNIT_OTHER] = {
	[UNIT_SAMPLES] = "samples",
	[UNIT_EVENTS] = "events",
	[UNIT_CPU_US] = "cpu microseconds",
	[UNIT_CPU_NS] = "cpu nanoseconds",
	[UNIT_WALL_US] = "wall microseconds",
	[UNIT_OFF_CPU_US] = "off-cpu microseconds",
	[UNIT_SELF_NS] = "self nanoseconds",
	[UNIT_IMPORT_NS] = "import nanoseconds",
	[UNIT_PAUSE_NS] = "pause nanoseconds",
	[UNIT_OBJECTS] = "objects",
	/* The view `allocations` in store/schema.c has these three too. */
	[UNIT_ALLOCATED_BYTES] = "alloc_space bytes",
	[UNIT_LIVE_BYTES] = "inuse_space bytes",
	[UNIT_PEAK_BYTES] = "peak_space bytes",
};

static const char *const scale_names[SCALE_OTHER] = {
	[SCALE_NANOSECONDS] = "nanoseconds",
	[SCALE_MICROSECONDS] = "microseconds",
	[SCALE_MILLISECONDS] = "milliseconds",
	[SCALE_SECONDS] = "seconds",
	[SCALE_BYTES] = "bytes",
};

struct unit unit_of_kind(enum unit_kind kind)
{
	return unit_by_name(names[kind]);
}

struct unit unit_by_name(const char *name)
{
	const char *space = strrchr(name, ' '), *last_word = space ? space + 1 : name;
	struct unit unit = { .name = name,
			     .type_length = space ? (size_t)(space - name) : strlen(name),
			     .scale_name = space ? last_word : "count" };

	while (unit.kind < UNIT_OTHER && strcmp(name, names[unit.kind]) != 0)
		unit.kind++;
	while (unit.scale < SCALE_OTHER && strcmp(last_word, scale_names[unit.scale]) != 0)
		unit.scale++;
	return unit;
}
