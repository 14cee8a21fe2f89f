/* The parts of a trace's summary, one for each kind of event. Each keeps within screen_room(). */
#pragma once

#include "format/summary/entries.h"

/* What a part concludes. The strings are new, and may be NULL. */
struct trace_finding {
	char *answer; /* one line, for the top of a summary that has several parts */
	const char *purpose; /* of `arguments`; static */
	char *arguments; /* of the command to try next */
};

struct trace_finding trace_slow_calls(struct screen *screen, const struct recording *recording);
struct trace_finding trace_time(struct screen *screen, const struct recording *recording);
struct trace_finding trace_collections(struct screen *screen, const struct recording *recording);
struct trace_finding trace_objects(struct screen *screen, const struct recording *recording);
struct trace_finding trace_imports(struct screen *screen, const struct recording *recording);

/* Suggests tracing the lines of the file of `frame`, unless lines were traced. */
void trace_suggest_lines(struct trace_finding *finding, const struct recording *recording,
			 const struct frame *frame);
