/*
 * What a thread was doing: computing, preempted, or waiting and for what; and whether that wait is
 * idleness, such as a pool's worker waiting for work.
 *
 * Capture records the scheduler's side in a sample's `scheduling`. The reason for a wait comes from
 * its stack (see rules.h), so recordings without `scheduling` get nearly the same answer.
 */
#pragma once

#include "recording/recording.h"

/* In the order in which outputs list them. Files have their names, not their values. */
enum state {
	STATE_RUNNING,
	STATE_PREEMPTED, /* runnable: it lost its CPU, or was woken and had none yet */
	STATE_INTERPRETER_LOCK,
	STATE_LOCK, /* a mutex, semaphore or file lock */
	STATE_SOCKET,
	STATE_DISK,
	STATE_SLEEP,
	STATE_CHILD,
	STATE_THREAD, /* another thread's end or result */
	STATE_QUEUE,
	STATE_CONDITION, /* a condition variable, event or barrier */
	STATE_PIPE, /* or a terminal */
	STATE_POLL, /* any of several descriptors, or one of an unknown type */
	STATE_OTHER, /* a wait whose stack shows no reason */
	STATES,
};

struct state_info {
	const char *name; /* "socket", as in public views and JSON; never changes once released */
	const char *title; /* "Socket", for a legend or a row */
	const char *phrase; /* "waiting for a socket", to follow "the thread is" */
	const char *color; /* "#rrggbb" */
};

const struct state_info *state_info(enum state state);

/* For idle time as a whole, whatever its states. */
extern const struct state_info state_idle_info;

static inline bool state_is_wait(enum state state)
{
	return state > STATE_PREEMPTED;
}

/* Whether its samples are wall or off-CPU time that has states. In others, all are running. */
bool state_applies_to(const struct recording *recording);

struct classified {
	enum state state;
	bool is_idle;
	/*
	 * Idle, and the recording has other time to show. Outputs leave out this time and give its
	 * total. If a program did next to nothing but idle, nothing is set aside.
	 */
	bool is_set_aside;
};

/* It borrows the recording, which must not change meanwhile. Each stack is examined once. */
struct state_classifier *state_classifier_new(const struct recording *recording);
void state_classifier_free(struct state_classifier *classifier);

typedef struct state_classifier StateClassifier;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateClassifier, state_classifier_free)

/* For one of the recording's samples, or a sum from sums_new() with `by_state`. */
struct classified state_of(struct state_classifier *classifier, const struct sample *sample);

/* For a timeline's wait, up to its `woken_ns`. From then on it is STATE_PREEMPTED. */
struct classified state_of_wait(struct state_classifier *classifier,
				const struct thread_wait *wait);

/* For a thread of a dump. */
struct classified state_of_thread(struct state_classifier *classifier,
				  const struct thread_lifetime *thread);

/* The info's title and phrase, but with the recording's own name for its interpreter's lock. */
const char *state_title(const struct state_classifier *classifier, enum state state);
const char *state_phrase(const struct state_classifier *classifier, enum state state);

/* Sums over the recording's samples, in its unit. */
struct state_totals {
	uint64_t shown[STATES], set_aside[STATES];
	uint64_t all_shown, all_set_aside; /* the sums of those; together, `reported` */
};

struct state_totals state_totals(struct state_classifier *classifier);
