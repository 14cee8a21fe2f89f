/* The parts of CRuby's structures that are the same in every supported version. */
#pragma once

#include "abi/types.h"

/* The start of rb_execution_context_t. */
struct ruby_execution_context {
	u64 stack;
	u64 stack_words;
	u64 frame;
	u64 tag;
	u64 interrupts;
	u64 fiber;
	u64 thread;
};

/* The part of rb_thread_t that starts at offset RUBY_THREAD_OWNERS. */
struct ruby_thread_owners {
	u64 ractor;
	u64 vm;
};

#define RUBY_THREAD_OWNERS 24
/* rb_vm_t's ractor.sync.lock_owner. It stays 0 while there is only one Ractor. */
#define RUBY_VM_LOCK_OWNER 88

/* The start of rb_control_frame_t. */
struct ruby_frame {
	u64 pc;
	u64 sp;
	u64 iseq;
	u64 self;
	u64 environment;
};

/* ep[-2] to ep[0], where ep is a control frame's environment pointer. */
struct ruby_environment {
	u64 method; /* a method entry, an svar or a cref */
	u64 outer;
	u64 flags;
};

#define RUBY_ENVIRONMENT_BELOW offsetof(struct ruby_environment, flags)
#define RUBY_ENVIRONMENT_LOCAL 0x2
#define RUBY_ENVIRONMENT_TAG_MASK 3ULL

/* In RBasic.flags, any object's first word. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_TYPE_CLASS 0x02
#define RUBY_TYPE_MODULE 0x03
#define RUBY_TYPE_STRING 0x05
#define RUBY_TYPE_ARRAY 0x07

/* rb_callable_method_entry_t */
struct ruby_method {
	u64 flags;
	u64 class;
	u64 definition;
	u64 name;
	u64 owner;
};

/* VM_FRAME_MAGIC_* and VM_FRAME_FLAG_*, in the flags of a frame's environment. */
#define RUBY_FRAME_KIND_MASK 0x7fff0001
#define RUBY_FRAME_METHOD 0x11110001
#define RUBY_FRAME_BLOCK 0x22220001
#define RUBY_FRAME_CLASS 0x33330001
#define RUBY_FRAME_TOP 0x44440001
#define RUBY_FRAME_CFUNC 0x55550001
#define RUBY_FRAME_IFUNC 0x66660001
#define RUBY_FRAME_EVAL 0x77770001
#define RUBY_FRAME_RESCUE 0x78880001
#define RUBY_FRAME_DUMMY 0x79990001
#define RUBY_FRAME_FLAG_FINISH 0x20
#define RUBY_FRAME_FLAG_BMETHOD 0x40 /* a block that define_method turned into a method */

/* Internal objects all have type T_IMEMO, and their imemo_type in these bits. */
#define RUBY_IMEMO(kind) ((kind) << 12 | 0x1a)
#define RUBY_IMEMO_MASK 0xf01f
#define RUBY_IMEMO_SVAR RUBY_IMEMO(2)
#define RUBY_IMEMO_MENT RUBY_IMEMO(6)
#define RUBY_IMEMO_ISEQ RUBY_IMEMO(7)

#define RUBY_ISEQ_BODY 16
#define RUBY_BODY_WORDS 4
#define RUBY_BODY_BYTECODE 8
#define RUBY_BODY_PATH 64
#define RUBY_BODY_BASE_LABEL 72
#define RUBY_BODY_LABEL 80
#define RUBY_BODY_FIRST_LINE 88
/* Offsets within insns_info, which is at the layout's `body_lines`. */
#define RUBY_LINES_COUNT 16
#define RUBY_LINES_RANKS 24
#define RUBY_LINES_BYTES 32

#define RUBY_DEFINITION_FUNCTION 8
#define RUBY_DEFINITION_NAME 32

#define RUBY_STRING_ON_HEAP (1 << 13)
#define RUBY_STRING_OLD_LENGTH_SHIFT 14
#define RUBY_STRING_OLD_LENGTH_MASK 0x1f

struct ruby_string {
	u64 flags;
	u64 class;
	u64 length;
	u64 pointer;
};
