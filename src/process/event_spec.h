/* The event of -e, at which stacks are sampled in place of the timer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
	EVENT_COUNTER, /* a perf hardware or software event */
	EVENT_SYSTEM_CALL,
	EVENT_TRACEPOINT,
	EVENT_FUNCTION,
	EVENT_USDT,
};

struct event {
	const char *text; /* as given; borrowed */
	enum event_kind kind;
	uint32_t type; /* perf_event_attr.type */
	uint64_t number; /* perf_event_attr.config, or a system call number */
	const char *file; /* NULL to look for a USDT probe in every file */
	const char *provider;
	const char *name;
	uint64_t every; /* the sample period, in events */
	int weight_argument; /* -1 for none */

	/* What the names above point into, if they were parsed. */
	char **parts;
};

static inline bool event_is_in_file(const struct event *event)
{
	return event->kind == EVENT_FUNCTION || event->kind == EVENT_USDT;
}
