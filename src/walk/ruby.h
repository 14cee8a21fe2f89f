/* The parts of the Ruby walker, and the offsets that are the same in every supported version. */
#pragma once

#include "walk/common.h"

struct ruby_context {
	u64 stack;
	u64 stack_words;
	u64 frame;
	u64 tag;
	u64 interrupts;
	u64 fiber;
	u64 thread;
};

struct ruby_frame {
	u64 pc;
	u64 sp;
	u64 iseq;
	u64 self;
	u64 environment;
};

/* The words that end with the one a frame's environment pointer names. */
struct ruby_environment {
	u64 method; /* a method entry, or something else */
	u64 outer;
	u64 flags;
};

#define RUBY_ENVIRONMENT_BELOW offsetof(struct ruby_environment, flags)
#define RUBY_ENVIRONMENT_LOCAL 0x2
#define RUBY_ENVIRONMENT_TAG_MASK 3ULL

/* In any object's first word. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_TYPE_CLASS 0x02
#define RUBY_TYPE_MODULE 0x03
#define RUBY_TYPE_STRING 0x05
#define RUBY_TYPE_ARRAY 0x07

WALK_INLINE const struct ruby_layout *ruby_layout(const struct walk *walk)
{
	return &walk->runtime.ruby.layout;
}

/*
 * Returns the key of the method or block that runs with this environment, having described it to
 * the host if it is new, or 0 if it makes no sense. `iseq` is 0 for a method in C, whose function
 * is then left in `walk->ruby.function`.
 */
u64 ruby_code_key(struct walk *walk, u64 iseq, u64 environment);

/* These set a span of `walk->code` to the bytes of a name, and leave it empty if there are none. */
int ruby_find_string(struct walk *walk, u64 string, u32 span);
int ruby_find_path(struct walk *walk, u64 path_object);
int ruby_find_real_path(struct walk *walk, u64 path_object);
int ruby_find_symbol(struct walk *walk, u64 id, u32 span);
/* Returns false if the collector is moving the class or its name. */
int ruby_find_owner(struct walk *walk, u64 owner);
