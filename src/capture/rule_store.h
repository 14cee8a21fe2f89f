/* The chunks of unwind rules that the kernel holds. When it is full, it starts again empty. */
#pragma once

#include "binary/code.h"
#include "capture/probes.h"

struct rule_store;

struct rule_store *rule_store_new(struct probes *probes);
void rule_store_free(struct rule_store *store);

/* Gives the kernel this chunk of a file, unless it has it. */
void rule_store_add(struct rule_store *store, u32 file, const struct chunk *chunk);
