/* The state and functions that the files of the Ruby walker share. */
#pragma once

#include "runtime/ruby/abi.h"
#include "runtime/ruby/structures.h"
#include "walk/common.h"

/* The state of a search for one of a class's hidden instance variables. */
struct ruby_search {
	u64 start; /* the first bytes of its name */
	u64 length;
	u64 base;
	u64 next;
	u64 end; /* the st_table's entries_bound; with shapes, the array of values */
	u64 value;
	u64 item[4]; /* the current st_table entry or shape */
};

struct ruby_walk {
	u64 stack;
	u64 end;
	u64 innermost;
	u64 frame;
	bool after_clause;
	struct walk_constant objspace;
	u64 environment;
	u64 function;
	struct ruby_method method;
	struct ruby_search search;
};

WALK_INLINE struct ruby_walk *ruby_state(struct walk *walk)
{
	return WALK_STATE(struct ruby_walk, walk, RUNTIME_RUBY);
}

WALK_INLINE const struct ruby_process *ruby_process(const struct walk *walk)
{
	return STORED_AS(const struct ruby_process, walk->runtime.data);
}

WALK_INLINE const struct ruby_layout *ruby_layout(const struct walk *walk)
{
	return &ruby_process(walk)->layout;
}

/*
 * Returns the key of a method or block, or 0 if it is invalid, and sends a new one to user space. A
 * method has a method `entry`, and a block an `outer` environment. `iseq` is 0 for a method in C,
 * whose function is then left in `ruby_state(walk)->function`.
 */
u64 ruby_code_key(struct walk *walk, u64 iseq, u64 entry, u64 outer);

/* These set a span of `walk->code` to the bytes of a name, and leave it empty if there are none. */
int ruby_find_string(struct walk *walk, u64 string, u32 span);
int ruby_find_path(struct walk *walk, u64 path_object);
int ruby_find_real_path(struct walk *walk, u64 path_object);
int ruby_find_symbol(struct walk *walk, u64 id, u32 span);
/* Returns false if the collector is moving the class or its name. */
int ruby_find_owner(struct walk *walk, u64 owner);
