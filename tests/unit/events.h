/*
 * Writes an event log for made-up processes, and replays it through a pipeline. The processes map
 * this test's own executable and GLib, so the stacks are of functions whose names are known.
 */
#pragma once

#include "backend/replay/event_log.h"
#include "base/clock.h"
#include "mode/modes.h"
#include "unit.h"

/* Above any pid_max, so that /proc has nothing to say about them. */
#define PARENT 5000001
#define CHILD 5000002
#define START_NS NS_PER_SECOND

/* A time so many milliseconds after the start. */
#define AT(ms) (START_NS + (ms)*NS_PER_MS)

/* Innermost first. */
#define STACK(...) ((const void *const[]){ __VA_ARGS__, NULL })

void outer_function(void);
void inner_function(void);
void other_function(void);

/* Begins the log. PARENT is running, with this executable mapped, and capture has started. */
void events_begin(void);

#define EVENT(record) events_write(&(record), sizeof(record))
void events_write(const void *record, size_t size);
void events_header(unsigned int type, pid_t pid, u64 time_ns);

/* Maps the file that has `function`, so that this lies at `address`. */
void events_map(pid_t pid, const void *function, const void *address, u64 time_ns, u32 first_table);

/* A sample of weight 1 in the main thread, to be changed and then written. It is reused. */
struct sample_record *events_sample(pid_t pid, u64 time_ns, u64 id, const void *const *stack);
void events_write_sample(const struct sample_record *sample);
/* Only tells what a stack id stands for. */
void events_describe(pid_t pid, u64 id, const void *const *stack);
void events_count(pid_t pid, u64 id, u64 weight);
/* `stack` is NULL for a thread that has none. */
void events_snapshot(pid_t tid, u64 time_ns, struct blocked_thread thread, enum lock_state lock,
		     const void *const *stack);

/* Ends the log, and starts a pipeline on it. Each step plays up to the next LOG_SWEEP. */
struct pipeline *events_start(u64 stop_ns, struct pipeline_options options);
void events_step(struct pipeline *pipeline);
/* Plays the rest, and frees the pipeline. The caller frees the recording. */
struct recording *events_finish(struct pipeline *pipeline);

void assert_folded(const struct recording *recording, const char *expected);
uint64_t loss_count(const struct recording *recording, enum capture_loss loss);
