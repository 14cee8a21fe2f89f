/* Finds a target's new processes and execs by polling /proc, which needs no privilege. */
#pragma once

#include "process/table.h"
#include "process/target.h"

struct discovery;

/*
 * Both pointers are borrowed. With `skips_first_poll`, a process is first returned by the poll
 * after the one that found it, which gives it time to load the shim.
 */
struct discovery *discovery_new(struct process_table *table, const struct target *target,
				bool skips_first_poll);
void discovery_free(struct discovery *discovery);

/*
 * Returns a new array of the struct process that have started or called exec lately. Each comes in
 * a few polls, since its libraries may not have been loaded yet. `reports_execs` says that no
 * backend reports them to the table.
 */
GPtrArray *discovery_poll(struct discovery *discovery, bool reports_execs);
/* The process is not returned again before its next exec. */
void discovery_dismiss(struct discovery *discovery, struct process *process);
