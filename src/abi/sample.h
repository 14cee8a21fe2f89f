/* The stack that the walkers produce, and the ring buffer records that carry it to user space. */
#pragma once

#include "abi/registers.h"
#include "abi/types.h"

#define KERNEL_FRAMES_MAX 127
#define SCRIPT_FRAMES_MAX 1536
/* An interpreter may use up to five native frames for each script frame. */
#define NATIVE_FRAMES_MAX 5120

enum script_frame_flags {
	SCRIPT_ENTRY = 1 << 0, /* the outermost frame of one call of the evaluation loop */
	SCRIPT_GENERATOR = 1 << 1,
	SCRIPT_C_METHOD = 1 << 2, /* a method written in C, so outside any evaluation loop */
	SCRIPT_COLLECTOR = 1 << 3, /* with SCRIPT_C_METHOD: a pseudo-frame for the GC */
};

struct script_frame {
	u64 code; /* the key of a code_record */
	/*
	 * With SCRIPT_ENTRY, an address inside the loop's native frame; with SCRIPT_C_METHOD, that
	 * of the C function. 0 if there is none.
	 */
	u64 marker;
	s32 position; /* an offset in the bytecode, or the low 32 bits of an address in it */
	u16 flags;
	u16 runtime; /* enum runtime_id */
};

struct native_frame {
	u64 address : 62; /* inside the current instruction: for a caller, the call */
	u64 returned : 1; /* the program counter was `address` + 1 */
	u64 signal : 1; /* a signal trampoline */
	u64 sp;
};

#define SCRIPT_FRAME_WORDS (sizeof(struct script_frame) / sizeof(u64))
#define NATIVE_FRAME_WORDS (sizeof(struct native_frame) / sizeof(u64))
#define SAMPLE_WORDS 16384
_Static_assert(KERNEL_FRAMES_MAX + SCRIPT_FRAME_WORDS * SCRIPT_FRAMES_MAX * 2 < SAMPLE_WORDS,
	       "another runtime's frames must fit until they are cut");
_Static_assert(KERNEL_FRAMES_MAX + SCRIPT_FRAMES_MAX * SCRIPT_FRAME_WORDS +
			       NATIVE_FRAMES_MAX * NATIVE_FRAME_WORDS <
		       SAMPLE_WORDS,
	       "the deepest stack must fit");

/* Why a walk stopped. With two runtimes, the sample gets the greater of their two values. */
enum walk_end {
	WALK_ABSENT, /* there is no such stack, or it was not asked for */
	WALK_WHOLE,
	WALK_DEFERRED, /* BPF lacks unwind rows or mappings: user space finishes the walk */
	WALK_TOO_DEEP,
	WALK_NO_ROW,
	WALK_UNREADABLE,
	WALK_INCONSISTENT,
};

enum record_type {
	RECORD_MEMORY,
	RECORD_CODE,
	RECORD_SAMPLE,
	RECORD_COUNT,
	RECORD_PROCESS, /* only a header: the process is now followed */
	RECORD_THREAD,
	RECORD_WAIT,
	RECORD_PROBE,
	RECORD_HEAP,
	RECORD_STACK_PAGE,
	RECORD_THREAD_SEEN,
};

/* Records with the same `slot` and `time_ns` come from one run of a program. */
struct record_header {
	u16 type;
	u16 slot; /* a CPU has one slot for each BPF program that can be running on it at once */
	u32 pid;
	u64 time_ns;
};

/* A copy of the target's memory, for the code_record or deferred sample that follows. */
struct memory_record {
	struct record_header header;
	u64 address;
	u8 bytes[PAGE_BYTES]; /* only the used part is sent */
};

#define STACK_BLOCK_BYTES 256UL
#define STACK_PAGE_BLOCKS (PAGE_BYTES / STACK_BLOCK_BYTES)
#define STACK_MIRROR_PAGES 256

/* A stack page of a deferred sample, as a delta against a page that the slot sent earlier. */
struct stack_page_record {
	struct record_header header;
	u64 address; /* the blocks below it in the page are not part of the stack */
	u32 mirror_page;
	u32 changed; /* a bit for each block of the page */
	u64 blocks[STACK_PAGE_BLOCKS]
		  [STACK_BLOCK_BYTES / sizeof(u64)]; /* the changed ones, packed */
};

/* Wakes user space to read the name of an interpreter's thread, before that thread ends. */
struct thread_seen_record {
	struct record_header header;
	u32 tid;
	u32 is_starting; /* it has yet to run */
};

#define CODE_SPANS 8
#define CODE_VALUES 3

/* A script function seen for the first time. Each runtime uses the fields that suit it. */
struct code_record {
	struct record_header header;
	u64 runtime; /* enum runtime_id */
	u64 key;
	u64 address;
	struct span spans[CODE_SPANS];
	u64 values[CODE_VALUES];
};

/* The stack id of samples that were counted, but whose stack could not be sent. */
#define STACK_MISSED 1

struct count_key {
	u64 stack;
	u32 pid;
	u32 tid;
	u32 slice;
	u32 epoch; /* user space drains the counts of an epoch after ending it */
	char comm[COMM_BYTES];
};
ABI_SIZE(struct count_key, 40);

/* One sample of a known stack, sent when the `counts` map is full. */
struct count_record {
	struct record_header header;
	struct count_key key;
	u64 weight;
};

enum sample_purpose {
	PURPOSE_COUNT,
	PURPOSE_DESCRIBE, /* this and the next only define a stack id for another record to use */
	PURPOSE_WAKER,
};

/* A thread's relation to its interpreter's global lock. With two runtimes, the greater wins. */
enum lock_state {
	LOCK_NONE,
	LOCK_HELD,
	LOCK_AWAITED,
};

/* One sample of a stack that user space has not seen. */
struct sample_record {
	struct record_header header;
	struct count_key key; /* `stack` is 0 if BPF will not refer to this stack again */
	u64 weight;
	u64 image_start_ns; /* of the process's last fork or exec; 0 if older than the capture */
	u64 stack_start; /* the main thread's first stack pointer */
	u32 uid, gid; /* the real ones */
	u32 table; /* the mapping table that the walk used; 0 if BPF had none */
	u16 kernel_count; /* during walk_script(), it includes an earlier runtime's frames */
	u16 script_count;
	u16 native_count;
	u8 kernel_end;
	u8 script_end; /* the worst, if there are several runtimes */
	u8 native_end;
	u8 runtime; /* the primary one's id */
	u8 purpose;
	u8 lock;
	u64 held_lock; /* with LOCK_HELD: which, since an interpreter may have several */
	struct cursor cursor;
	/*
	 * Kernel addresses, then the script frames of each runtime in turn, then native frames;
	 * each innermost first. Only the used words are sent.
	 */
	u64 words[SAMPLE_WORDS + SCRIPT_FRAME_WORDS];
};
_Static_assert(offsetof(struct sample_record, words) == 256, "sample_record changed size");

static inline u64 sample_script_start(const struct sample_record *sample)
{
	return sample->kernel_count;
}

static inline u64 sample_native_start(const struct sample_record *sample)
{
	return sample_script_start(sample) + sample->script_count * SCRIPT_FRAME_WORDS;
}

static inline u64 sample_word_count(const struct sample_record *sample)
{
	return sample_native_start(sample) + sample->native_count * NATIVE_FRAME_WORDS;
}

/* A sample_record is cut after its last frame. */
static inline u64 sample_record_size(const struct sample_record *sample)
{
	return offsetof(struct sample_record, words) + sample_word_count(sample) * sizeof(u64);
}
