/* Names generated code from its process's perf map. A name that comes late is put in then. */
#pragma once

#include "process/table.h"
#include "recording/transform/compaction.h"

struct jit_names;

struct jit_names *jit_names_new(struct recording *recording, struct process_table *processes,
				bool addresses);
void jit_names_free(struct jit_names *names);

uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *frame);

void jit_names_compact(struct jit_names *names, const struct compaction *compaction);

/* Reads the maps again. Invalidates the stacks of processes in which named code was replaced. */
void jit_names_update(struct jit_names *names);
