/*
 * The shared memory in which the shim keeps one traced process's counters, for transect to read. It
 * outlives the process, however that ends. Tables only grow; row 0 of each means "none".
 *
 * The process can write anything here at any time, so transect copies a row before validating it.
 */
#pragma once

#include "abi/types.h"

#define SHM_THREADS (1 + 4096)
#define SHM_SYMBOLS (1U << 18)
#define SHM_TEXT_BYTES (16U << 20)
/* Once SHM_WHOLE_NODES are in use, a new stack is truncated to a call and its caller. */
#define SHM_WHOLE_NODES (1U << 20)
#define SHM_NODES (SHM_WHOLE_NODES + (1U << 18))
#define SHM_TOTALS (1U << 20)
#define SHM_CALLS (1U << 18)
#define SHM_LINES (1U << 20)
#define SHM_SITES (1U << 18)
#define SHM_RING_EVENTS (1U << 17)
#define SHM_STRING_MAX_BYTES 4096
/* Bucket 0 has the zeros, and bucket N the durations from 2^(N-1) ns. */
#define SHM_BUCKETS 43

enum trace_kind {
	TRACE_CALLS = 1 << 0,
	TRACE_LINES = 1 << 1,
	TRACE_GC = 1 << 2,
	TRACE_OBJECTS = 1 << 3,
	TRACE_IMPORTS = 1 << 4,
	TRACE_FLOW = 1 << 5,
	/* Not an event: --only includes methods written in C, even if that takes a global hook. */
	TRACE_C_METHODS = 1 << 6,
};

#define TRACE_KINDS 6
#define TRACE_STACK_KINDS (TRACE_CALLS | TRACE_LINES | TRACE_FLOW)

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_BUILT_IN, /* a function written in C */
	SYMBOL_CLASS,
	SYMBOL_MODULE,
	SYMBOL_TRUNCATED,
};

/* Strings are offsets into `text`, or 0. */
struct shm_symbol {
	u32 name;
	u32 file; /* as the interpreter has it */
	u32 path; /* in full */
	u32 line;
	u32 owner; /* this and `bare_name` are the parts of the name that USDT probes pass */
	u32 bare_name;
	u16 kind;
	bool chosen; /* by --only and --skip */
	bool skipped;
};

struct shm_latency {
	u64 max_ns;
	u64 buckets[SHM_BUCKETS];
};

/* Set in shm_node.symbol for calls that began before tracing did, or without an entry event. */
#define NODE_START_UNSEEN (1U << 31)

/* A call tree node. A root has no parent, and its `symbol` is a thread. Parents come first. */
struct shm_node {
	u32 parent;
	u32 symbol;
	u32 total_row;
	u32 padding;
	u64 calls;
	u64 self_ns;
};

/*
 * A stopwatch is one word, so a reader always sees a consistent value. Stopped, it holds 2 *
 * total_ns. Running, it holds 2 * (total_ns - start_ns) + 1.
 */
static inline u64 stopwatch_read(u64 word, u64 now_ns)
{
	return (word + (word & 1 ? 2 * now_ns : 0)) >> 1;
}

/* One thread's inclusive time in a function, with recursion counted once. */
struct shm_total {
	u64 stopwatch;
	u32 symbol;
	u32 thread;
};

/* An open call: written before it is counted, cleared after its latency is. Rows are reused. */
struct shm_call {
	u64 stopwatch; /* stopped while its fiber is suspended */
	u64 start_ns;
	u32 node; /* 0 while the row holds no call */
	u32 tid;
	u32 fiber;
	u32 next_free;
};

struct shm_line {
	u64 stopwatch;
	u64 hits;
	u32 symbol; /* any function in the line's file */
	u32 line;
};

struct shm_site {
	u32 class;
	u32 place; /* a symbol: the function, with the line that created the objects */
	u64 created;
	u64 freed;
};

struct shm_thread {
	u64 since_ns; /* time since then has yet to be added to `node` */
	u32 node;
	u32 tid; /* in the process's namespace; 0 once several threads have had this row */
	char name[COMM_BYTES];
	u64 padding[4]; /* avoids false sharing between threads */
};

enum event_type {
	EVENT_COLLECTION, /* a later one with the same start replaces it */
	EVENT_IMPORT_BEGIN,
	EVENT_IMPORT_END,
	EVENT_SLICE,
	EVENT_ENTRY,
	EVENT_RETURN,
};

enum import_result {
	IMPORT_LOADED,
	IMPORT_FAILED,
	IMPORT_ALREADY_LOADED, /* it had been loaded before */
};

#define EVENT_UNKNOWN (-1)

struct shm_event {
	u64 start_ns;
	u64 length_ns;
	/* Objects collected; an import_result; a slice's fiber; or flow steps lost before this. */
	s64 value;
	u32 id; /* a node for a collection or a slice, otherwise a symbol */
	u32 tid;
	s32 level; /* a GC generation, or the depth of a flow step */
	u32 type;
};

/* Each class of event has its own ring, so that a flood of one cannot crowd out the others. */
enum ring_id {
	RING_RARE,
	RING_SLICES,
	RING_STEPS,
	RINGS,
};

struct shm_ring {
	u64 head; /* written by the traced process */
	u64 padding[7];
	u64 tail; /* written by transect */
	u64 more_padding[7];
	struct shm_event events[SHM_RING_EVENTS];
};

enum shm_loss {
	SHM_LOST_TABLE_FULL,
	SHM_LOST_STACKS,
	SHM_LOST_EVENTS,
	SHM_LOST_SLICES,
	SHM_LOST_STEPS,
	SHM_LOST_FREES,
	SHM_LOST_CHILDREN,
	SHM_LOST_PROFILE_SLOT,
	SHM_LOST_TRACE_SLOT,
	SHM_LOST_TOOL_SLOT,
	SHM_LOST_OBJECT_SLOT,
	SHM_LOST_ALLOCATOR,
	SHM_LOST_GC_SLOT,
	SHM_LOST_HOOK,
	SHM_LOST_INTERPRETERS,
	SHM_LOST_PARALLEL_OBJECTS,
	SHM_LOST_PARALLEL_GC,
	SHM_LOST_DEEP_OBJECTS,
	SHM_LOST_LATE_CODE,
	SHM_LOST_SAMPLES,
	SHM_LOST_BLOCKS,
	SHM_LOST_THREADS,
	SHM_LOST_FILTERED,
	SHM_LOST_LIMIT,
	SHM_LOST_GOT_SLOTS,
	SHM_LOSSES,
};

enum shm_note {
	NOTE_CLASSES_ONLY = 1 << 0,
	NOTE_BUILT_INS_ROUGH = 1 << 1,
	NOTE_NO_FREES = 1 << 2,
};

enum shm_state {
	SHM_WAITING, /* for the interpreter to reach a point where it can be hooked */
	SHM_HOOKED,
	SHM_UNSUPPORTED,
};

/* The value of `owner` that ends tracing: FUTEX_OWNER_DIED, which the kernel sets if we die. */
#define SHM_RELEASED 0x40000000U

/* If `heartbeat` does not advance for this long, transect is stopped or has died. */
#define SHM_SILENCE_NS 20000000

struct shm_counts {
	u32 threads, symbols, text_bytes, nodes, totals, lines, sites, calls;
};

struct shared_memory {
	u32 owner; /* a robust futex: 0, then the tid of one of transect's threads */
	u32 state;
	u32 runtime; /* enum runtime_id */
	u32 notes;
	char runtime_name[48];
	u32 halvings; /* of the rate at which allocations are sampled */
	u32 wants_signals; /* see HEAP_SIGNAL_MARK */
	u32 heartbeat; /* a futex, which advances until `owner` is set */
	u64 min_slice_ns; /* either side raises it when there are too many slices */
	struct shm_counts counts;
	u64 losses[SHM_LOSSES];

	struct shm_thread threads[SHM_THREADS] __attribute__((aligned(64)));
	struct shm_symbol symbols[SHM_SYMBOLS];
	struct shm_latency latencies[SHM_SYMBOLS];
	struct shm_node nodes[SHM_NODES];
	struct shm_total totals[SHM_TOTALS];
	struct shm_call calls[SHM_CALLS];
	struct shm_line lines[SHM_LINES];
	struct shm_site sites[SHM_SITES];
	struct shm_ring rings[RINGS];
	char text[SHM_TEXT_BYTES];
};
