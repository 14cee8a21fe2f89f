/* Pieces of a target's memory, copied at one instant, that can be read like the memory itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct snapshot;

struct snapshot *snapshot_new(void);
void snapshot_free(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

/* Copies the bytes. */
void snapshot_add(struct snapshot *snapshot, uint64_t address, const void *bytes, size_t size);

/* All `size` bytes, or false. */
bool snapshot_read(const struct snapshot *snapshot, void *to, size_t size, uint64_t address);
