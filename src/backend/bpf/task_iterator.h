/* Lists the targets' threads, and takes the stacks of those that are not running, without stopping
 * any. */
#pragma once

#include "backend/bpf/ring_reader.h"

struct called_thread {
	struct blocked_thread blocked;
	pid_t pid, tid;
	char name[COMM_BYTES + 1];
	bool has_stack; /* it was off the CPU, and did not run while it was read */
	struct resolved_stack stack;
};

/* Says whether a thread's stack is wanted. */
typedef bool roll_filter(void *context, const struct called_thread *thread);

/* A new array of struct called_thread. With `wanted` NULL, no stack is taken. */
GArray *roll_call(struct bpf_loader *loader, struct collector *collector, roll_filter *wanted,
		  void *context);
