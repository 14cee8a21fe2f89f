/* Allocations and frees without BPF: the shim reports each to the tracer by a signal. */
#pragma once

#include "backend/events.h"
#include "backend/ptrace/stack_reader.h"

/* Whether a SIGURG is the shim's. If so, this fills `sent`. */
bool heap_events_claim(pid_t tid, const siginfo_t *signal, struct heap_signal *sent);

/* These emit what the BPF programs would: for that signal, and for a process's exit or exec. */
void heap_events_emit(const struct event_sink *sink, struct stack_reader *stacks,
		      const struct tracee *tracee, const struct heap_signal *sent);
void heap_events_emit_end(const struct event_sink *sink, const struct tracee *tracee);
