/* The parts of the Python walker. */
#pragma once

#include "runtime/python/abi.h"
#include "walk/common.h"

struct python_walk {
	u64 thread;
	u64 innermost;
	u64 frame;
	/* 3.11 and 3.12: the loop that runs `frame`, and the loop that called it. */
	u64 cframe;
	u64 outer_cframe;
	u64 outer_frame;
	u64 outer_previous;
	bool in_first_run;
	/* To notice a cycle. */
	u64 landmark;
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
 * Returns the key of the code object at `address`, having described it to the host if it is new,
 * or 0 if no code object is there. Addresses are reused at once, so the key covers more than that.
 */
u64 python_code_key(struct walk *walk, u64 address);
