/* Finds the receiver: the class that a script frame works on, which its name may not include. */
#pragma once

#include "walk/common.h"

/* After a walk, returns where the target has the name of the innermost frame's receiver. */
WALK_INLINE struct span receiver_find(struct walk *walk)
{
	walk_receiver(walk);
	return walk->receiver;
}
