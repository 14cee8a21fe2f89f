/* The modes that record stacks; `trace` and `alloc` have folders. pipeline_new() takes each. */
#pragma once

#include "pipeline/pipeline.h"

/* A sample every `period_ns` of CPU time. */
struct mode cpu_mode_new(uint64_t period_ns);

/* A sample at each event, or at every Nth. `event` is borrowed. */
struct mode event_mode_new(const struct event *event);

/*
 * Off-CPU time as samples, in microseconds. Combined with the CPU mode, which must come first in
 * the list, it makes that mode count microseconds too, and the two give wall time.
 */
struct mode off_cpu_mode_new(uint64_t min_wait_ns, bool wakers);

/* Each process's resources and each thread's states by interval, and waits with their wakers. */
struct mode timeline_mode_new(uint64_t interval_ns, uint64_t min_wait_ns);

/*
 * One stack for each thread, taken in the first step that has a target. It then sets `*is_done`. A
 * running thread is sampled by a timer with this period.
 */
struct mode dump_mode_new(uint64_t period_ns, bool *is_done);
