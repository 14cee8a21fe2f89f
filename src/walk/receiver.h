/* The class that a script works on, which not every frame's name tells. */
#pragma once

#include "walk/common.h"

/* Where the name is of the class that the innermost frame of the walk just made is working on. */
WALK_INLINE struct span receiver_find(struct walk *walk)
{
	walk_receiver(walk);
	return walk->receiver;
}
