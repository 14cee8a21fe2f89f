/* Finds the class name of `self` in the innermost script frame. Only `alloc` needs it. */
#pragma once

#include "walk/common.h"

/* After a walk, returns where that name is in the target's memory. */
WALK_INLINE struct span receiver_find(struct walk *walk)
{
	walk_receiver(walk);
	return walk->receiver;
}
