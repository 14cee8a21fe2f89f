/* Takes stopped threads' stacks into a recording, with the host build of the walkers. */
#pragma once

#include "backend/bpf/attach/probe_events.h"
#include "backend/ptrace/tracees.h"
#include "symbolize/stack_builder.h"

struct stacks;

/* Both are borrowed. */
struct stacks *stacks_new(const struct capture_options *options, struct recording *recording);
void stacks_free(struct stacks *stacks);

/* `receiver` may be NULL, and otherwise gets what a heap_record has there. */
struct resolved_stack stacks_take(struct stacks *stacks, const struct tracee *tracee,
				  char *receiver);

/* What stands for CPU time that has no stack. */
struct resolved_stack stacks_stand_in(struct stacks *stacks, bool is_in_kernel);

const struct image *stacks_image(struct stacks *stacks, const struct tracee *tracee);

/* Takes in names and sources, and forgets processes that have gone. */
void stacks_tend(struct stacks *stacks);
void stacks_finish(struct stacks *stacks);
