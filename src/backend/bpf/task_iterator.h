/* Lists the target's threads with a BPF task iterator, and walks the blocked ones' stacks. */
#pragma once

#include "backend/bpf/ring_reader.h"

/*
 * Emits a thread_snapshot for each, and stops none. With `wants_stack` NULL, none has a stack.
 * Returns how many have no entry in the map of thread times.
 */
unsigned int task_iterator_list(const struct backend_context *context,
				const struct bpf_loader *loader, struct ring_reader *reader,
				thread_filter *wants_stack, void *filter_context);
