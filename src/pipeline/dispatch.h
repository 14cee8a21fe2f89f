/* The backend's sink: symbolizes the stack of each sample, and hands each event to the modes. */
#pragma once

#include "pipeline/mode.h"
#include "symbolize/stack_builder.h"

/* Calls a function of `ops` that returns nothing, on each mode of a list that has it. */
#define MODES_CALL(modes, function, ...)                                                           \
	do {                                                                                       \
		for (const struct mode *each = (modes); each->ops; each++)                         \
			if (each->ops->function)                                                   \
				each->ops->function(each->state, ##__VA_ARGS__);                   \
	} while (0)

/* All is borrowed. */
struct dispatcher {
	const struct mode *modes;
	struct process_table *processes;
	struct symbolizer *symbolizer;
	struct stack_builder *builder;
	struct stack_cache *stacks;

	/* Private, and NULL at first. Samples that wait for the kernel's symbols. */
	GPtrArray *pending;
};

void dispatcher_clear(struct dispatcher *dispatcher);

/* As the `take` of struct event_sink. */
bool dispatcher_take(struct dispatcher *dispatcher, const struct record_header *record,
		     size_t size);

/* Symbolizes the samples that are pending, which may have to wait for the kernel's symbols. */
void dispatcher_release_pending(struct dispatcher *dispatcher);

/* The stack that has been described under this id. Returns false if it has not arrived. */
bool dispatcher_find_stack(struct dispatcher *dispatcher, pid_t pid, u64 id,
			   struct resolved_stack *stack);

/* The stack of a snapshot that has one. */
struct resolved_stack dispatcher_build_stack(struct dispatcher *dispatcher,
					     const struct thread_snapshot *snapshot);
