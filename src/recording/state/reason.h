/* Applies the rules of rules.h to one stack. */
#pragma once

#include "recording/state/state.h"

/* Whether a wait is idleness can depend on its thread, which the stack does not tell. */
enum idleness {
	IDLE_NEVER,
	IDLE_ALWAYS,
	IDLE_IN_BACKGROUND, /* unless it is a main thread */
	IDLE_IN_MAIN, /* in a main thread, while other threads work */
	IDLE_AS_WORKER, /* either of those */
};

struct reason {
	uint8_t state; /* what it waits for, if it is waiting */
	uint8_t idleness;
	/* What its innermost frames show, for a sample without it: running, runnable or sleeping.
	 */
	uint8_t scheduling;
	bool has_own, has_own_script; /* whether it lies under own code */
	bool is_known; /* always set, so that zeroed memory can be a cache */
};

struct reason_finder *reason_finder_new(const struct recording *recording);
void reason_finder_free(struct reason_finder *finder);

struct reason reason_find(struct reason_finder *finder, uint32_t stack);
