/*
 * The thread that traces the target. It shares the recording with the main thread, which has it at
 * all times but between tracer_thread_unlock() and tracer_thread_lock(). A sample does not wait
 * long for that.
 */
#pragma once

#include "backend/ptrace/stacks.h"

struct tracer_thread;

/* All are borrowed. */
struct tracer_thread *tracer_thread_new(const struct capture_options *options,
					struct stacks *stacks, struct recording *recording,
					GError **error);
void tracer_thread_free(struct tracer_thread *tracer);

void tracer_thread_listen(struct tracer_thread *tracer, probe_callback *callback, void *context);
void tracer_thread_start(struct tracer_thread *tracer, uint64_t start_ns);

void tracer_thread_set_divisor(struct tracer_thread *tracer, unsigned int factor);

void tracer_thread_unlock(struct tracer_thread *tracer);
void tracer_thread_lock(struct tracer_thread *tracer);

/* Returns once every thread has been let go: `when_done` with a dump, and otherwise now. */
void tracer_thread_end(struct tracer_thread *tracer, bool when_done);

unsigned int tracer_thread_count_processes(const struct tracer_thread *tracer);
bool tracer_thread_command_is_stopped(const struct tracer_thread *tracer);
