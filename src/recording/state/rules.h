/*
 * The rules that find the reason for a wait in its stack.
 *
 * A stack is read from its innermost frame outwards, beginning in STATE_OTHER. The innermost kernel
 * frame that has a rule gives the mechanism, or else the C library's frame does. Callers then
 * refine it: a futex wait becomes a lock, that a condition, and that a queue. A rule applies only
 * if its frame is the direct caller of the wait, or of frames whose rules applied: a function that
 * is further out may have called anything. The native frames of libraries and built-in methods may
 * lie in between. No rule applies to a script frame of own code, or beyond one.
 */
#pragma once

#include "recording/state/state.h"

#define OVER(name) (1U << STATE_##name)
#define OVER_ANY (~0U)

/* As a rule's `state`: the frame only passes the wait on. No rule can make a wait a running state.
 */
#define STATE_UNCHANGED STATE_RUNNING

enum wait_rule_flags {
	RULE_IDLE = 1 << 0, /* this is where such a thread waits when it has nothing to do */
	/* Idle if it is the thread's main loop. Deeper in a stack, some work waits for an answer.
	 */
	RULE_TAKES_WORK = 1 << 1,
	RULE_JOINS = 1 << 2, /* idle in a main thread, while other threads work */
	RULE_RUNS_WORK = 1 << 3, /* it runs a task, so what it calls is no main loop */
	RULE_STARTS_THREAD = 1 << 4, /* it and its callers are not part of the thread's own depth */
	RULE_INNERMOST = 1 << 5, /* applies only if it has called no script frame */
	RULE_ANY_DEPTH = 1 << 6, /* applies across library frames that have no rule */
};

/* Lists end with zeros. Of a frame's rules, the first applies whose `over` has the current state.
 */
struct wait_rule {
	/*
	 * Regular expressions; NULL matches all. `function` matches a native function's symbol, or
	 * the end of a script function's or a built-in's name from after a "." or "#". `file`
	 * matches the end of a script's path or of a native frame's module, from after a "/".
	 */
	const char *function, *file;
	unsigned int over; /* the states that it refines: OVER(LOCK) | OVER(OTHER) */
	enum state state;
	unsigned int flags;
};

/* A language's rules, in `struct language`. */
struct wait_rules {
	const struct wait_rule *script; /* for its script frames and built-ins */
	const struct wait_rule *native; /* for the symbols of its interpreter and extensions */
};

extern const struct wait_rule kernel_wait_rules[], native_wait_rules[];
