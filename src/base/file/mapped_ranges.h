/* The addresses that a process has mapped now, executable or not. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A new array; or NULL if they cannot be read, as when the process has exited. */
GArray *mapped_ranges_read(pid_t pid);

bool mapped_ranges_overlap(const GArray *ranges, uint64_t start, uint64_t end);
