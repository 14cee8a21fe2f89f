/* The address ranges that a process has mapped now, executable or not. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a new array, or NULL if /proc/PID/maps is unreadable or empty, as after an exit. */
GArray *mapped_ranges_read(pid_t pid);

bool mapped_ranges_overlap(const GArray *ranges, uint64_t start, uint64_t end);
