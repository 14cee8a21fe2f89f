/* Finds a target's new processes and execs, by looking again and again. */
#pragma once

#include "capture/options.h"

struct scout;

/* The options are borrowed. One that `is_patient` gives a process until the next look to load the
 * shim. */
struct scout *scout_new(const struct capture_options *target, bool is_patient);
void scout_free(struct scout *scout);

/*
 * A new array of the processes that are new, or have called exec since. Each comes a few
 * times, unless it is settled: its libraries may not have been loaded yet.
 */
GArray *scout_look(struct scout *scout);
void scout_settle(struct scout *scout, pid_t pid);
