/*
 * Says how much of a recording is in code whose functions transect cannot name: that of a JIT
 * without a perf map, of an interpreter without a walker, or of an unsupported version.
 */
#pragma once

#include "process/table.h"

/* Adds an alert or a note to `recording` for each such runtime; with shares if `has_figures`. */
void unread_code_note(struct recording *recording, const struct process_table *processes,
		      bool has_figures);
