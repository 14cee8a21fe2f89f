/* Finds a target's new processes and execs, by looking again and again. */
#pragma once

#include "backend/options.h"

struct discovery;

/* The options are borrowed. One that `is_patient` gives a process until the next look to load the
 * shim. */
struct discovery *discovery_new(const struct capture_options *target, bool is_patient);
void discovery_free(struct discovery *discovery);

/*
 * A new array of the processes that are new, or have called exec since. Each comes a few
 * times, unless it is settled: its libraries may not have been loaded yet.
 */
GArray *discovery_look(struct discovery *discovery);
void discovery_settle(struct discovery *discovery, pid_t pid);
