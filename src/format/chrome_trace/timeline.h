/* Writes a timeline as Chrome trace events: counters per process, a track of waits per thread. */
#pragma once

#include "format/chrome_trace/json.h"
#include "recording/text/label.h"

void trace_timeline_write(const struct view *view, const struct recording *recording,
			  struct trace_json *json);
