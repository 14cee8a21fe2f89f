/*
 * Names generated code from its process's perf map. A frame whose entry comes late is revised then.
 */
#pragma once

#include "process/table.h"
#include "recording/transform/compaction.h"

struct jit_names;

struct jit_names *jit_names_new(struct recording *recording, struct process_table *processes,
				bool addresses);
void jit_names_free(struct jit_names *names);

/*
 * `id_time_ns` is when the sample was taken, if the kernel goes on to count others under its id by
 * function, and otherwise 0. Beside a runtime, such an id may cover all generated code.
 */
uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *frame, u64 id_time_ns);

void jit_names_compact(struct jit_names *names, const struct compaction *compaction);

/* Reads the maps again. Invalidates the stacks of processes in which named code was replaced. */
void jit_names_update(struct jit_names *names);
