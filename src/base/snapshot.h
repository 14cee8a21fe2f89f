/* Ranges of a target's memory that were copied at one instant, and are read by their addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct snapshot;

struct snapshot *snapshot_new(void);
void snapshot_free(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

/* Copies `bytes`, which the target had at `address`. */
void snapshot_add(struct snapshot *snapshot, uint64_t address, const void *bytes, size_t size);

/* Reads all `size` bytes from the latest range that contains them, or returns false. */
bool snapshot_read(const struct snapshot *snapshot, void *to, size_t size, uint64_t address);

typedef void snapshot_callback(void *context, uint64_t address, const void *bytes, size_t size);

/* Visits what has been added, in that order. Adjacent additions may come as one. */
void snapshot_for_each(const struct snapshot *snapshot, snapshot_callback *callback, void *context);
