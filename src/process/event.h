/* An event at which stacks are counted, as the user names it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
	EVENT_COUNTER, /* one of perf's */
	EVENT_SYSTEM_CALL,
	EVENT_TRACEPOINT,
	EVENT_FUNCTION,
	EVENT_USDT,
};

struct event {
	const char *text; /* as given; borrowed */
	enum event_kind kind;
	uint32_t type; /* of a counter */
	uint64_t number; /* of a counter or a system call */
	const char *file; /* NULL to look for a static probe everywhere */
	const char *provider;
	const char *name;
	uint64_t every; /* a stack is taken at every so many */
	int weight_argument; /* -1 for none */

	/* What the names above point into, if they were parsed. */
	char **parts;
};

static inline bool event_is_in_file(const struct event *event)
{
	return event->kind == EVENT_FUNCTION || event->kind == EVENT_USDT;
}
