/*
 * The stack walkers: freestanding C, compiled both for BPF and for user space.
 *
 * A walk fills `sample` with script frames, then native frames, and folds what identifies them into
 * `hash`. All state lives in `struct walk`, because the verifier explores loop callbacks again for
 * each change to the stack. It holds no pointers and every function checks it for NULL, because
 * that is what BPF's global functions require; those are verified once, however deep the stack.
 */
#pragma once

#include "abi/process_layout.h"
#include "abi/sample.h"
#include "abi/unwind.h"
#include "runtime/registry.h"

#define WALK_WINDOW_BYTES 4096
#define WALK_OBJECT_BYTES 256
#define WALK_STATE_BYTES 256
#define WALK_MEMO_SLOTS 64
#define WALK_ROW_SLOTS 512
#define WALK_LEASE_SLOTS 512
#define WALK_NAME_LEASE_SLOTS 1024

struct cached_row {
	u64 tag;
	u64 bias;
	struct unwind_row row;
};

/* See lease.h. */
struct lease {
	u64 fingerprint;
	u64 until_ns;
	struct script_frame frame;
	u64 since_ns;
	u64 uses; /* since the frame was last read */
	u64 padding;
};

/* A value cached by object address for one sample, during which the thread cannot free it. */
struct walk_memo {
	u64 address;
	u64 time_ns;
	u64 value;
};

/* An address that stays the same for the life of a thread or process. See walk_constant_tag(). */
struct walk_constant {
	u64 tag;
	u64 value;
};

/* A cached range of target memory. The slack lets a read start at the last masked index. */
struct walk_window {
	u64 start;
	u64 size;
	u8 bytes[WALK_WINDOW_BYTES + WALK_OBJECT_BYTES + sizeof(u64)];
};

struct walk {
	/* Set by the caller. */
	/* As in struct process_layout. Each script walker finds its own in `runtime`. */
	struct runtime_process runtime, other_runtimes[OTHER_RUNTIMES];
	u64 thread_pointer;
	u64 futex; /* the address that the thread is waiting on, or 0 */
	u64 salt; /* differs between processes */
	bool exact_addresses;
	bool cache_rows; /* rows depend only on `sample.table` and the address */
	bool use_leases; /* cleared by a walk that finds one broken */

	/* Results, with `sample`. */
	bool incomplete; /* some code in this stack could not be sent to user space */
	u64 hash;
	struct span receiver; /* of walk_receiver() */
	u64 stale_lease_samples; /* earlier ones, which relied on a lease later found broken */

	/* Set by walk_find_row(). */
	struct unwind_row row;
	u64 row_bias;

	struct walk_constant tls_address;
	/* Each script walker's own state, kept from one walk to the next. See WALK_STATE(). */
	_Alignas(u64) u8 states[RUNTIME_IDS - 1][WALK_STATE_BYTES];
	struct code_record code; /* for walk_emit_code() */
	struct walk_memo memo[WALK_MEMO_SLOTS];
	struct walk_window window, second_window, third_window;
	u8 object[WALK_OBJECT_BYTES + sizeof(u64)];
	u8 text[WALK_OBJECT_BYTES + sizeof(u64)];
	struct sample_record sample;
	/* Last, since a BPF instruction reaches only the first 32 KiB directly. */
	struct lease leases[WALK_LEASE_SLOTS];
	struct lease name_leases[WALK_NAME_LEASE_SLOTS];
	struct cached_row row_cache[WALK_ROW_SLOTS];
};

/* Walks the frames of each runtime in turn. Call it before walk_native(). */
int walk_script(struct walk *walk);

/* Returns an enum lock_state, and walks nothing. */
int walk_lock(struct walk *walk);

/*
 * After walk_script(): sets `receiver` to the class name of `self` in the innermost frame,
 * which the frame's name may lack. Its address is 0 if there is none, or with two runtimes' frames.
 */
int walk_receiver(struct walk *walk);

/*
 * Each language has its own version of those three, which sees only its own frames in `sample`. It
 * sets `runtime` in each of them.
 */
#define DECLARE_WALKER(NAME, name)                                                                 \
	int walk_##name(struct walk *walk);                                                        \
	int walk_##name##_lock(struct walk *walk);                                                 \
	int walk_##name##_receiver(struct walk *walk);
RUNTIMES(DECLARE_WALKER)
#undef DECLARE_WALKER

/* Walks from `sample.cursor`, adding to the frames already there, and sets `sample.native_end`. */
int walk_native(struct walk *walk);

/* What follows is supplied by whoever runs the walkers. */

enum row_lookup {
	ROW_FOUND,
	ROW_NOT_LOADED,
	ROW_NOT_MAPPED,
};

/* Sets `row` and `row_bias` for the code at `address`. Returns enum row_lookup. */
int walk_find_row(struct walk *walk, u64 address);

/* Whether the code with this key has been described already. */
int walk_code_is_known(struct walk *walk, u64 key);

/* Copies target memory that the next walk_emit_code() needs. Returns false if out of room. */
int walk_send_memory(struct walk *walk, u64 address, u64 size);

/* Sends `walk->code`, with this key and address, to the code cache. False if out of room. */
int walk_emit_code(struct walk *walk, u64 key, u64 address);
