/*
 * What processes and threads did over time. Its size is bounded: when there are too many spans
 * they get coarser, and when there are too many waits only the longer ones stay.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Stored in recordings. */
enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_RUNNABLE,
	ACTIVITY_IO,
	ACTIVITY_GIL,
	ACTIVITY_SLEEPING,
	ACTIVITIES,
};

/* What a sleeping thread waits for, by the arguments of its system call. Stored in recordings. */
enum awaited {
	AWAITED_UNKNOWN,
	AWAITED_SOCKET, /* a poll of only such descriptors */
	AWAITED_PIPE,
	AWAITED_THREAD, /* its end */
	AWAITED_KINDS,
};

/* Those two in one value, for samples. Stored in recordings. */
enum scheduling {
	SCHEDULING_UNRECORDED,
	SCHEDULING_RUNNING,
	SCHEDULING_RUNNABLE,
	SCHEDULING_IO,
	SCHEDULING_GIL,
	SCHEDULING_SLEEPING,
	SCHEDULING_AWAITS_SOCKET,
	SCHEDULING_AWAITS_PIPE,
	SCHEDULING_AWAITS_THREAD,
	SCHEDULINGS,
};

static inline enum scheduling scheduling_of(enum activity activity, enum awaited awaited)
{
	return SCHEDULING_RUNNING + activity + (activity == ACTIVITY_SLEEPING ? awaited : 0);
}

/* One process during one interval. */
struct interval {
	uint64_t time_ns, length_ns;
	uint64_t running_ns, io_ns;
	uint64_t virtual_bytes, data_bytes, rss_bytes, read_bytes, write_bytes;
	int32_t pid;
	uint32_t threads;
};

/* A thread, from when it was first seen. Its strings are the recording's. */
struct thread_lifetime {
	int32_t pid, tid;
	const char *name;
	const char *entry; /* the function that it was started with; NULL if unknown */
	uint64_t start_ns, end_ns;
	uint64_t ns[ACTIVITIES];
	uint64_t update; /* the timeline's `updates` when this last changed */
	const char *script_name; /* as in struct thread: the latest, or NULL */

	/* Only in a dump, and not stored. */
	uint32_t stack;
	enum activity activity;
	enum awaited awaited;
	bool holds_gil;
	uint32_t lock_id; /* with `holds_gil`: which of its process's locks */

	/* Private. */
	guint last_span; /* 1 + its index */
};

/* A thread's time in each activity from `start_ns` on. Their order is not recorded. */
struct thread_span {
	uint64_t start_ns;
	uint64_t ns[ACTIVITIES];
	uint32_t lifetime;
};

/* One off-CPU wait: in `activity` until `woken_ns`, and then runnable. */
struct thread_wait {
	uint64_t start_ns, woken_ns, end_ns;
	const char *waker; /* its name, or NULL */
	int32_t waker_tid; /* 0 for an interrupt */
	uint32_t lifetime, stack, waker_stack;
	enum activity activity;
	enum awaited awaited;
};

struct timeline {
	GArray *intervals, *lifetimes, *spans, *waits;
	uint64_t min_wait_ns; /* shorter waits are only in the spans */
	uint64_t updates; /* the number of calls of timeline_seal() */
	uint64_t compactions; /* how often earlier spans or waits have been changed */

	/* Private. */
	guint sealed_spans, spans_max;
	uint64_t resolution_ns;
};

void timeline_init(struct timeline *timeline);
void timeline_clear(struct timeline *timeline);

/* Each thread's spans must be added in order of time. */
void timeline_add_span(struct timeline *timeline, const struct thread_span *span);
void timeline_add_wait(struct timeline *timeline, const struct thread_wait *wait);

/* Seals the existing spans: from now on, only a compaction changes them. */
void timeline_seal(struct timeline *timeline);

uint64_t thread_span_length_ns(const struct thread_span *span);

/* "running", "runnable", "io", "gil" or "sleeping". */
const char *activity_name(enum activity activity);

static inline struct thread_lifetime *timeline_lifetime(const struct timeline *timeline,
							guint index)
{
	return &g_array_index(timeline->lifetimes, struct thread_lifetime, index);
}

static inline const struct interval *timeline_interval(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->intervals, struct interval, index);
}

static inline struct thread_span *timeline_span(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->spans, struct thread_span, index);
}

static inline struct thread_wait *timeline_wait(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->waits, struct thread_wait, index);
}
