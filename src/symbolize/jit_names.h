/* Names generated code from its process's perf map. A name that comes late is put in then. */
#pragma once

#include "process/image.h"
#include "recording/transform/compaction.h"

#define JIT_NAME "[jit]"

struct jit_names;

struct jit_names *jit_names_new(struct recording *recording, bool addresses);
void jit_names_free(struct jit_names *names);

uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *frame);

void jit_names_compact(struct jit_names *names, const struct compaction *compaction);

/*
 * Reads the maps again, and forgets processes that have exited. Returns a new array of the pid_t
 * in which named code has been replaced, so that their stacks must be named anew.
 */
GArray *jit_names_update(struct jit_names *names);
