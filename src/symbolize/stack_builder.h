/* Turns a walked sample into one stack of the recording: named, interleaved, and marked if cut. */
#pragma once

#include "process/table.h"
#include "recording/losses.h"
#include "symbolize/symbolizer.h"

#define STACK_BUILDER_MISSED_USER "[Missed User Stack]"

struct stack_builder;

/* All arguments are borrowed. `loader` is NULL without BPF. */
struct stack_builder *stack_builder_new(struct recording *recording, struct symbolizer *symbolizer,
					struct bpf_loader *loader);
void stack_builder_free(struct stack_builder *builder);

struct resolved_stack stack_builder_build(struct stack_builder *builder,
					  const struct subject *subject, const struct image *image,
					  const struct sample_record *sample);

/* The stack of samples that were counted but never described. */
struct resolved_stack stack_builder_missed(struct stack_builder *builder, bool user_stacks);
