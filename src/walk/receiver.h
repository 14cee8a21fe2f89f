/* The class that a script works on, which not every frame's name tells. */
#pragma once

#include "abi/heap.h"
#include "runtime/python/walk/walk.h"
#include "runtime/ruby/walk/walk.h"

/* Where the name is of the class that the innermost frame of the walk just made is working on. */
WALK_INLINE struct span receiver_find(struct walk *walk)
{
	const struct python_layout *layout = python_layout(walk);

	if (walk->sample.runtime == RUNTIME_RUBY && walk->sample.script_count) {
		u64 self = walk_pointer(walk,
					walk->ruby.innermost + offsetof(struct ruby_frame, self));

		if ((walk_pointer(walk, self) & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS &&
		    ruby_find_owner(walk, self))
			return walk->code.spans[RUBY_OWNER];
	} else if (walk->sample.runtime == RUNTIME_PYTHON && walk->sample.script_count) {
		/* From 3.11 the locals end a frame, and from 3.14 they have tags. */
		u64 first =
			walk_pointer(walk, walk->python.innermost +
						   (layout->frame.locals ?: layout->frame.size));
		u64 type = walk_pointer(walk, (first & ~3ULL) + layout->object.type);

		return (struct span){ walk_pointer(walk,
						   type + layout->object.type_size - sizeof(u64)),
				      HEAP_RECEIVER_BYTES };
	}
	return (struct span){ 0 };
}
