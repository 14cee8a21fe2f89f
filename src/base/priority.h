/*
 * The priority of the thread that drains the kernel's buffers. It is raised for that work alone:
 * anything slow at such a priority would take a CPU from the very programs that we measure.
 */
#pragma once

#include <stdbool.h>

/* Raises the calling thread to nice -20, if it may. Threads that it starts inherit that. */
void priority_raise(void);

/* Gives the calling thread the priority from before. Returns whether it had been raised. */
bool priority_restore(void);
