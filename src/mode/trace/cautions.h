/* What tracing costs or risks in a process by the nature of its hooks, said beforehand. */
#pragma once

#include "mode/trace/counters_reader.h"

/* Warns, once in a run, and notes what the trace will not see. `runtime` is a runtime's `name`. */
void cautions_give(struct trace_context *trace_context, const char *runtime, bool is_injected);

/* At the end, if traced processes are still running: notes what stays in them. */
void cautions_note_aftermath(const struct trace_context *trace_context);
