/* Turns a walked sample into one stack of the recording: named, interleaved, and marked if cut. */
#pragma once

#include "recording/losses.h"
#include "symbolize/stack_cache.h"
#include "symbolize/symbolizer.h"

struct stack_builder_options {
	bool user_stacks, kernel_stacks;
	bool has_bpf_frames; /* kernel stacks are taken inside our programs, whose frames are
				dropped */
	/*
	 * A script function in this stack was never described. Its memory may only have been
	 * unreadable for a moment, as during a copy on write.
	 */
	void (*on_missing_code)(void *context, u64 code, u64 stack);
	void *context;
};

struct stack_builder;

/* The options are copied, and the rest is borrowed. */
struct stack_builder *stack_builder_new(struct recording *recording, struct symbolizer *symbolizer,
					const struct stack_builder_options *options);
void stack_builder_free(struct stack_builder *builder);

struct resolved_stack stack_builder_build(struct stack_builder *builder, struct process *process,
					  const struct sample_record *sample);

/*
 * Stacks of one marker frame: for samples whose stack was lost, or lies in the kernel without BPF.
 */
struct resolved_stack stack_builder_missed(struct stack_builder *builder, enum capture_loss loss);
struct resolved_stack stack_builder_in_kernel(struct stack_builder *builder);
