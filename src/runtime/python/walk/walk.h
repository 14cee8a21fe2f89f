/* The parts of the Python walker. */
#pragma once

#include "walk/common.h"

WALK_INLINE const struct python_layout *python_layout(const struct walk *walk)
{
	return &walk->runtime.python.layout;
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
