/* Warnings and notes on what an interpreter's hooks cost, risk or miss. */
#pragma once

#include "mode/trace/counters_reader.h"

/* Prints each warning once, and notes what will not be seen. `runtime` is a runtime's `name`. */
void cautions_give(struct trace_context *trace_context, const char *runtime, bool is_injected);

/* At the end, if traced processes are still running: notes what stays in them. */
void cautions_add_final_notes(const struct trace_context *trace_context);
