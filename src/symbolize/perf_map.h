/* The names that a JIT gives its code in /tmp/perf-PID.map. The file is untrusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct perf_map;

/*
 * Looks in the process's own /tmp, under its own id, and goes on looking there after it has exited.
 * Only a file that its user or root wrote since it started counts. NULL if the process is gone.
 */
struct perf_map *perf_map_new(pid_t pid);
void perf_map_free(struct perf_map *map);

/*
 * Reads the new entries. Returns whether a name that perf_map_find() gave has been replaced or
 * dropped since the last call.
 */
bool perf_map_update(struct perf_map *map);

/*
 * Once the map has grown, forgets code that the process has unmapped. A name outlasts its code by
 * one call at least: take the samples so far between calls.
 */
void perf_map_sweep(struct perf_map *map);

bool perf_map_is_empty(const struct perf_map *map);

/* The name of the code at `address`, valid until the next update, and its start; or NULL. */
const char *perf_map_find(struct perf_map *map, uint64_t address, uint64_t *start);
