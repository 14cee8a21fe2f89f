/* A timeline as Chrome trace events: counters for each process, and a track of waits for each
 * thread. */
#pragma once

#include "format/chrome_trace/json.h"
#include "recording/text/label.h"

void trace_timeline_write(const struct view *view, const struct recording *recording,
			  struct trace_json *json);
