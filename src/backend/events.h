/*
 * The raw events that a backend emits. Each is a record that starts with a struct record_header.
 *
 * Those that BPF programs make are in abi/: RECORD_SAMPLE, RECORD_COUNT, RECORD_WAIT,
 * RECORD_THREAD, RECORD_THREAD_SEEN, RECORD_PROBE and RECORD_HEAP. A backend has finished the walk
 * of a sample, and brought the process table up to the event's time, before it emits it. Those here
 * are made in user space.
 */
#pragma once

#include "abi/heap.h"
#include "abi/probe_events.h"
#include "abi/threads.h"
#include "base/procfs.h"
#include "recording/losses.h"

enum user_record_type {
	RECORD_START = 64, /* only a header: the recording's times count from its time */
	RECORD_STOP, /* only a header */
	RECORD_LOSS,
	RECORD_NOTE,
	RECORD_THREAD_SNAPSHOT,
	RECORD_THREAD_TIMES,
	RECORD_USAGE,
	RECORD_THREADS_READ,
};

/* Stack ids, beside STACK_MISSED, for CPU time of which the ptrace backend has no stack. */
#define STACK_NOT_CAUGHT 2
#define STACK_IN_KERNEL 3

struct loss_record {
	struct record_header header;
	u64 loss; /* enum capture_loss */
	u64 count;
};

/* A note for the recording, on what this backend cannot show. */
struct note_record {
	struct record_header header;
	char text[512];
};

/* One thread, as list_threads() found it. */
struct thread_snapshot {
	struct record_header header;
	struct blocked_thread thread;
	bool has_stack; /* it did not run while its stack was read */
	bool has_window;
	u64 window[THREAD_WINDOW_WORDS]; /* as in struct thread_record; with FEATURE_TIMELINE */
	struct sample_record sample; /* always has the thread's ids and name; cut to size */
};

enum threads_read {
	THREADS_POLLED,
	THREADS_AT_INTERVAL, /* of a timeline */
	THREADS_AT_STOP,
};

/* read_threads() emits one for each thread, and then a threads_read_record. */
struct thread_times_record {
	struct record_header header;
	u64 occasion; /* enum threads_read */
	struct thread_times times;
};

/* With FEATURE_TIMELINE, one for each process of those threads. */
struct usage_record {
	struct record_header header;
	u64 io_ns; /* time with block I/O in flight, since the previous record */
	struct procfs_memory memory; /* the last that could be read */
};

struct threads_read_record {
	struct record_header header;
	u64 occasion; /* enum threads_read */
};

struct event_sink {
	/* Returns false only for a RECORD_COUNT whose stack has not arrived. */
	bool (*take)(void *context, const struct record_header *record, size_t size);
	void *context;
};

bool event_emit(const struct event_sink *sink, const void *record, size_t size);
void event_emit_time(const struct event_sink *sink, enum user_record_type type, u64 time_ns);
void event_emit_loss(const struct event_sink *sink, enum capture_loss loss, u64 count);

/* A new snapshot of a live thread, with a copy of the sample. The caller frees it. */
struct thread_snapshot *thread_snapshot_new(const struct blocked_thread *thread,
					    const struct sample_record *sample, bool has_stack);
void event_emit_snapshot(const struct event_sink *sink, const struct thread_snapshot *snapshot);
