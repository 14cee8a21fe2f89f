/* What the Ruby walker must know about an interpreter, and how it describes a method. */
#pragma once

#include "abi/tls.h"

/* Where a class stores its name (classpath), and a singleton class its attached object. */
enum ruby_class_storage {
	RUBY_CLASS_FIELDS,
	RUBY_CLASS_TABLE, /* 3.1: hidden instance variables in an st_table */
	RUBY_CLASS_SHAPE, /* 3.2: hidden instance variables placed by the class's shape */
};

/* Byte offsets that differ between versions. Those that do not are in structures.h. */
struct ruby_layout {
	u16 frame_size; /* sizeof(rb_control_frame_t) */
	u16 thread_context; /* rb_thread_t.ec */
	u16 thread_native; /* rb_thread_t.nt; 0 where the native thread is embedded */
	u16 thread_name; /* rb_thread_t.name */
	u16 lock_holder; /* from rb_ractor_t.threads.cnt to the thread that holds the GVL */
	u16 body_lines; /* insns_info in the iseq's body */
	u16 string_embedded;
	u16 class_storage;
	u16 class_path;
	u16 class_attached;
	u16 singleton_flag;
	/* 3.1 keeps an embedded string's length in its flags, and first_lineno as a Fixnum. */
	bool has_3_1_objects;
	/* From 3.4, a rescue or ensure clause's frame replaces its method's in a backtrace. */
	bool merges_clauses;
	/* Up to 3.2, a new Ractor crashes in a GC event hook. */
	bool gc_hook_crashes_ractors;
};

/* Found in each build's machine code, since these move between patch levels. */
struct ruby_process {
	struct tls_variable context; /* ruby_current_ec */
	u64 vm; /* &ruby_current_vm_ptr */
	u64 symbols; /* &ruby_global_symbols */
	u32 last_operator_id;
	u32 vm_shapes; /* with RUBY_CLASS_SHAPE */
	u32 vm_objspace; /* 0 if garbage collection cannot be detected */
	u32 objspace_flags;
	u16 thread_blocking_region; /* 0 if waits for the GVL cannot be detected */
	u16 ractor_lock_holder; /* 0 if the GVL's holder cannot be found */
	struct ruby_layout layout;
};
ABI_SIZE(struct ruby_process, 80);

/* The spans and values of a code_record. A method in C has only a label and an owner. */
enum ruby_span {
	RUBY_LABEL,
	RUBY_BASE_LABEL,
	RUBY_PATH,
	RUBY_REAL_PATH, /* only if it differs from RUBY_PATH */
	RUBY_OWNER,
	RUBY_LINES,
	RUBY_RANKS,
};

enum ruby_value {
	RUBY_IS_SINGLETON,
	RUBY_BYTECODE,
	RUBY_BYTECODE_WORDS,
};

#define RUBY_STRING_MAX_BYTES 4096
#define RUBY_LINE_ENTRY_BYTES 12
#define RUBY_LINE_ENTRIES_MAX 32768
#define RUBY_BYTECODE_WORDS_MAX (1U << 21)

/* CRuby's succ_index_table: words of nine 7-bit ranks for the first positions, then blocks. */
#define RUBY_RANKS_DIRECT 54
#define RUBY_RANKS_PER_WORD 9
#define RUBY_RANKS_PER_BLOCK 512
#define RUBY_RANK_BLOCK_BYTES 80
