/* The parts of the Ruby walker. */
#pragma once

#include "walk/common.h"

WALK_INLINE const struct ruby_layout *ruby_layout(const struct walk *walk)
{
	return &walk->runtime.ruby.layout;
}

/*
 * Returns the key of a method or block, having described it to the host if it is new, or 0 if it
 * makes no sense. A method has an `entry`, and a block an `outer` environment. `iseq` is 0 for a
 * method in C, whose function is then left in `walk->ruby.function`.
 */
u64 ruby_code_key(struct walk *walk, u64 iseq, u64 entry, u64 outer);

/* These set a span of `walk->code` to the bytes of a name, and leave it empty if there are none. */
int ruby_find_string(struct walk *walk, u64 string, u32 span);
int ruby_find_path(struct walk *walk, u64 path_object);
int ruby_find_real_path(struct walk *walk, u64 path_object);
int ruby_find_symbol(struct walk *walk, u64 id, u32 span);
/* Returns false if the collector is moving the class or its name. */
int ruby_find_owner(struct walk *walk, u64 owner);
