/* Lists the target's threads by a BPF task iterator, and walks the blocked ones. None is stopped.
 */
#pragma once

#include "backend/bpf/ring_reader.h"

/* Emits a thread_snapshot for each. With `wants_stack` NULL, none has a stack. */
void task_iterator_list(const struct backend_context *context, const struct bpf_loader *loader,
			struct ring_reader *reader, thread_filter *wants_stack,
			void *filter_context);
