/*
 * The one thread that makes all ptrace calls. It emits events only under a lock, which the main
 * thread holds except between tracer_thread_unlock() and tracer_thread_lock(). A stopped tracee is
 * not kept waiting long for the lock: its sample is counted as lost instead.
 */
#pragma once

#include "backend/backend.h"
#include "backend/ptrace/stack_reader.h"

struct tracer_thread;

/* Seizes the target's threads. Both pointers are borrowed. The caller then holds the lock. */
struct tracer_thread *tracer_thread_new(const struct backend_context *context,
					struct stack_reader *stacks, GError **error);
void tracer_thread_free(struct tracer_thread *tracer);

void tracer_thread_start(struct tracer_thread *tracer, uint64_t start_ns);
void tracer_thread_set_divisor(struct tracer_thread *tracer, unsigned int divisor);
void tracer_thread_unlock(struct tracer_thread *tracer);
void tracer_thread_lock(struct tracer_thread *tracer);

/* Both return once all threads are detached: the first now, the second when a dump is complete. */
void tracer_thread_end(struct tracer_thread *tracer);
void tracer_thread_join(struct tracer_thread *tracer);

/* The weight of all samples so far, lost ones included. */
uint64_t tracer_thread_taken(const struct tracer_thread *tracer);
unsigned int tracer_thread_count_processes(const struct tracer_thread *tracer);
bool tracer_thread_command_is_stopped(const struct tracer_thread *tracer);
