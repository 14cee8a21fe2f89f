/* The state and functions that the files of the Python walker share. */
#pragma once

#include "runtime/python/abi.h"
#include "walk/common.h"

struct python_walk {
	u64 thread;
	u64 innermost;
	u64 frame;
	/* 3.11 and 3.12: the _PyCFrame of the loop that runs `frame`, and that of its caller. */
	u64 cframe;
	u64 outer_cframe;
	u64 outer_frame;
	u64 outer_previous;
	bool in_first_run;
	/* For cycle detection: see closes_cycle(). */
	u64 cycle_checkpoint;
	u64 steps;
};

WALK_INLINE struct python_walk *python_state(struct walk *walk)
{
	return WALK_STATE(struct python_walk, walk, RUNTIME_PYTHON);
}

WALK_INLINE const struct python_process *python_process(const struct walk *walk)
{
	return STORED_AS(const struct python_process, walk->runtime.data);
}

WALK_INLINE const struct python_layout *python_layout(const struct walk *walk)
{
	return &python_process(walk)->layout;
}

/*
 * Finds the sampled thread's PyThreadState, whether or not it holds the GIL, and leaves it in
 * `walk->object`. Returns false if the thread has none.
 */
int python_find_thread(struct walk *walk);

/*
 * Returns the key of the code object at `address`, or 0 if there is none, and sends a new one to
 * user space. Addresses are reused at once, so the key depends on more than the address.
 */
u64 python_code_key(struct walk *walk, u64 address);
