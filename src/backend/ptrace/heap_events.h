/* The shim's allocations and frees, which without BPF come as signals. */
#pragma once

#include "abi/heap.h"
#include "backend/ptrace/stacks.h"

struct heap_listener {
	struct stacks *stacks;
	struct recording *recording;
	probe_callback *callback;
	void *context;
};

/* Whether a SIGURG is the shim's. If so, this fills `sent`. */
bool heap_events_claim(pid_t tid, const siginfo_t *signal, struct heap_signal *sent);

/* These give the listener what the BPF programs would. */
void heap_events_take(const struct heap_listener *listener, const struct tracee *tracee,
		      const struct heap_signal *sent);
void heap_events_end(const struct heap_listener *listener, const struct tracee *tracee);
