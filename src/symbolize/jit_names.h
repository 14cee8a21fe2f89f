/*
 * Names generated code from its process's perf map. A frame whose entry comes late is revised then.
 */
#pragma once

#include "process/table.h"
#include "recording/transform/compaction.h"

#define JIT_NAME "[jit]"

struct jit_names;

struct jit_names *jit_names_new(struct recording *recording, struct process_table *processes,
				bool addresses);
void jit_names_free(struct jit_names *names);

/*
 * `id_time_ns` is the sample's time if BPF will count later samples under its stack id, or else 0.
 * In a process with a runtime, those later samples may be in other generated functions.
 */
uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *frame, u64 id_time_ns);

void jit_names_compact(struct jit_names *names, const struct compaction *compaction);

/* Reads the maps again. Invalidates the stacks of processes in which named code was replaced. */
void jit_names_update(struct jit_names *names);
