/*
 * The scheduling priority of the thread that drains the kernel's ring buffers. It is raised only
 * for that work: anything slow at this priority would take a CPU from the programs being profiled.
 */
#pragma once

#include <stdbool.h>

/* Raises the calling thread to nice -20, if permitted. Threads that it creates inherit that. */
void priority_raise(void);

/* Restores the calling thread's original niceness. Returns whether it had been raised. */
bool priority_restore(void);
