/* Walks CRuby's control frames, which form one array at the end of the running fiber's VM stack. */
#include "runtime/ruby/walk/walk.h"
#include "walk/lease.h"
#include "walk/tls.h"

#define DURING_GC (1 << 5)
/* In rb_thread_t, from blocking_region_buffer to unblock.func, which interrupts a wait. */
#define THREAD_UNBLOCK_DISTANCE 80
#define NATIVE_THREAD_BYTES 192
#define BLOCK_BYTES (WALK_WINDOW_BYTES - 128)
#define FAST_PATH_FRAMES 32

/*
 * Each Ractor has a GVL and records its holder. A thread that sleeps or has just yielded has no
 * field of its own which shows that it released the GVL.
 */
WALK_INLINE bool holds_lock(struct walk *walk, u64 thread, struct ruby_thread_owners *owners)
{
	u64 holder = ruby_process(walk)->ractor_lock_holder;

	return holder && walk_read(walk, owners, sizeof(*owners), thread + RUBY_THREAD_OWNERS) &&
	       walk_read_word(walk, owners->ractor + holder) == thread;
}

WALK_INLINE bool collection_is_running(struct walk *walk)
{
	return walk_read_word(walk, ruby_state(walk)->objspace.value +
					    ruby_process(walk)->objspace_flags) &
	       DURING_GC;
}

/* during_gc is VM-wide. The collecting thread is the one with its Ractor's GVL and the VM lock. */
WALK_INLINE bool is_collecting(struct walk *walk, u64 thread)
{
	const struct ruby_process *process = ruby_process(walk);

	if (!process->vm_objspace)
		return false;

	struct walk_constant *objspace = &ruby_state(walk)->objspace;
	u64 tag = walk_constant_tag(walk, process->vm);

	if (objspace->tag != tag || !objspace->value)
		*objspace = (struct walk_constant){
			tag, walk_read_word(walk, walk_read_word(walk, process->vm) +
							  process->vm_objspace)
		};

	struct ruby_thread_owners owners;

	if (!collection_is_running(walk) || !holds_lock(walk, thread, &owners))
		return false;

	u64 ractor = walk_read_word(walk, owners.vm + RUBY_VM_LOCK_OWNER);

	/* Another thread may have ended its collection, and released the locks, since we looked. */
	return (!ractor || ractor == owners.ractor) && collection_is_running(walk);
}

WALK_INLINE bool is_shown(u32 kind)
{
	return kind == RUBY_FRAME_METHOD || kind == RUBY_FRAME_BLOCK || kind == RUBY_FRAME_CFUNC ||
	       kind == RUBY_FRAME_CLASS || kind == RUBY_FRAME_TOP || kind == RUBY_FRAME_EVAL ||
	       kind == RUBY_FRAME_RESCUE;
}

WALK_INLINE u64 frame_fingerprint(const struct walk *walk, u64 address, u64 iseq, u32 position,
				  const struct ruby_environment *environment)
{
	return lease_fingerprint(walk->salt, address, iseq ^ environment->method << 16, position);
}

/* Control frames are smaller than LEASE_FRAME_MIN_BYTES, so spread them out. */
WALK_INLINE struct lease *frame_lease(struct walk *walk, u64 address)
{
	return lease_slot(walk, address * 2);
}

/*
 * The fast path for consecutive methods and blocks that are leased and in both windows, with the
 * walk's state in registers. It leaves everything else to ruby_step().
 */
WALK_FUNCTION int ruby_fast_path(struct walk *walk)
{
	if (!walk || !lease_is_allowed(walk) || ruby_state(walk)->after_clause ||
	    walk->sample.script_count > SCRIPT_FRAMES_MAX - FAST_PATH_FRAMES)
		return 0;

	u64 address = ruby_state(walk)->frame, hash = walk->hash;
	u64 word = sample_native_start(&walk->sample);
	u64 end = walk->window.start + walk->window.size - sizeof(struct ruby_frame);
	u64 count = 0;

	for (; count < FAST_PATH_FRAMES && address <= end; count++) {
		const struct ruby_frame *frame =
			(const void *)walk_window_at(&walk->window, address);
		u64 below = frame->environment - RUBY_ENVIRONMENT_BELOW;
		const struct ruby_environment *environment =
			(const void *)walk_window_at(&walk->second_window, below & -sizeof(u64));
		u32 kind = environment->flags & (RUBY_FRAME_KIND_MASK | RUBY_FRAME_FLAG_FINISH);
		struct lease *lease = frame_lease(walk, address);

		if (!walk_window_holds(&walk->second_window, below, sizeof(*environment)) ||
		    (kind != RUBY_FRAME_METHOD && kind != RUBY_FRAME_BLOCK) ||
		    address >= ruby_state(walk)->end ||
		    !lease_holds(
			    walk, lease,
			    frame_fingerprint(walk, address, frame->iseq, frame->pc, environment)))
			break;
		lease->uses++;
		*(struct script_frame *)walk_sample_word(walk, word) = lease->frame;
		word += SCRIPT_FRAME_WORDS;
		hash = walk_mix_script(hash, &lease->frame);
		address += ruby_layout(walk)->frame_size;
	}
	ruby_state(walk)->frame = address;
	walk->hash = hash;
	walk->sample.script_count += count;
	return 0;
}

/* Returns WALK_WHOLE, or why the frame could not be added. */
WALK_INLINE int push_frame(struct walk *walk, const struct ruby_frame *frame,
			   const struct ruby_environment *environment)
{
	bool in_c = (environment->flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_CFUNC;
	/* YJIT does not set the program counter of a frame in C. */
	u32 position = in_c ? 0 : frame->pc;
	u64 iseq = in_c ? 0 : frame->iseq;
	u64 fingerprint =
		frame_fingerprint(walk, ruby_state(walk)->frame, iseq, position, environment);
	struct lease *lease = frame_lease(walk, ruby_state(walk)->frame);

	if (lease_is_allowed(walk) && lease_holds(walk, lease, fingerprint)) {
		lease->uses++;
	} else {
		bool is_local = environment->flags & RUBY_ENVIRONMENT_LOCAL;
		u64 entry = is_local ? environment->method : 0;
		u64 outer = is_local ? 0 : environment->outer & ~RUBY_ENVIRONMENT_TAG_MASK;
		u64 key = in_c || iseq ? ruby_code_key(walk, iseq, entry, outer) : 0;

		if (!key)
			return WALK_INCONSISTENT;
		lease_renew(walk, lease, fingerprint,
			    &(struct script_frame){ .code = key,
						    .marker = in_c ? ruby_state(walk)->function : 0,
						    .position = (s32)position,
						    .flags = in_c ? SCRIPT_C_METHOD : 0,
						    .runtime = RUNTIME_RUBY },
			    LEASE_FRAME_MAX_NS);
	}
	return walk_push_script(walk, &lease->frame) ? WALK_WHOLE : WALK_TOO_DEEP;
}

WALK_INLINE u64 block_bytes(u64 left_in_stack)
{
	return left_in_stack < BLOCK_BYTES ? left_in_stack : BLOCK_BYTES;
}

WALK_INLINE int visit_frame(struct walk *walk)
{
	struct ruby_walk *state = ruby_state(walk);

	if (!walk_window_cover(walk, &walk->window, state->frame, sizeof(struct ruby_frame), 0,
			       block_bytes(state->end - state->frame)))
		return WALK_UNREADABLE;

	const struct ruby_frame *frame = (const void *)walk_window_at(&walk->window, state->frame);
	u64 address = frame->environment - RUBY_ENVIRONMENT_BELOW;

	if ((state->frame | state->stack | address) % sizeof(u64))
		return WALK_INCONSISTENT;

	/* Environments are on the VM stack, unless a closure has moved them to the heap. */
	bool on_stack = address - state->stack < state->end - state->stack;
	struct walk_window *window = on_stack ? &walk->second_window : &walk->third_window;

	if (!walk_window_cover(walk, window, address, sizeof(struct ruby_environment),
			       on_stack ? block_bytes(address - state->stack) : 0, 0))
		return WALK_UNREADABLE;

	const struct ruby_environment *environment = (const void *)walk_window_at(window, address);
	u32 kind = environment->flags & RUBY_FRAME_KIND_MASK;
	bool merged = state->after_clause;
	int end = WALK_WHOLE;

	if (!is_shown(kind))
		return kind == RUBY_FRAME_IFUNC || kind == RUBY_FRAME_DUMMY ? WALK_WHOLE
									    : WALK_INCONSISTENT;
	state->after_clause = kind == RUBY_FRAME_RESCUE && ruby_layout(walk)->merges_clauses;
	if (!merged)
		end = push_frame(walk, frame, environment);
	if (end == WALK_WHOLE && kind != RUBY_FRAME_CFUNC &&
	    environment->flags & RUBY_FRAME_FLAG_FINISH)
		walk_mark_entry(walk, 0);
	return end;
}

WALK_INLINE int ruby_step(struct walk *walk)
{
	struct ruby_walk *state = ruby_state(walk);

	if (state->frame >= state->end)
		return walk_end_script(walk, WALK_WHOLE);

	int end = visit_frame(walk);

	/* The innermost frame may be half pushed or half popped. Its caller is then running. */
	if (end != WALK_WHOLE && state->frame != state->innermost)
		return walk_end_script(walk, end);
	state->frame += ruby_layout(walk)->frame_size;
	if (walk_window_holds(&walk->window, state->frame, sizeof(struct ruby_frame)))
		ruby_fast_path(walk);
	return WALK_CONTINUE;
}
WALK_DEFINE_LOOP(ruby_step)

/* Reads ruby_current_ec into `walk->object`. Returns NULL unless the thread is a Ruby thread. */
WALK_INLINE const struct ruby_execution_context *load_context(struct walk *walk)
{
	const struct ruby_execution_context *context = (const void *)walk->object;
	u64 address = tls_variable_value(walk, &ruby_process(walk)->context);

	if (!address || !walk_read_object(walk, address, sizeof(*context)) ||
	    walk_read_word(walk, context->thread + ruby_layout(walk)->thread_context) != address)
		return NULL;
	return context;
}

/*
 * A thread waits for the GVL on its own condition variable, which it also uses to sleep. But any
 * other wait is interruptible, and so sets the thread's unblock function.
 */
int walk_ruby_lock(struct walk *walk)
{
	const struct ruby_execution_context *context = walk ? load_context(walk) : NULL;

	if (!context)
		return LOCK_NONE;

	u64 thread = context->thread, region = ruby_process(walk)->thread_blocking_region;
	u64 native = ruby_layout(walk)->thread_native;
	struct ruby_thread_owners owners;

	if (region && walk_read_word(walk, thread + region + THREAD_UNBLOCK_DISTANCE))
		return LOCK_NONE;
	if (region &&
	    (native ? walk->futex - walk_read_word(walk, thread + native) < NATIVE_THREAD_BYTES
		    : walk->futex - thread < region))
		return LOCK_AWAITED;
	if (!holds_lock(walk, thread, &owners))
		return LOCK_NONE;
	walk->sample.held_lock = owners.ractor;
	return LOCK_HELD;
}

int walk_ruby(struct walk *walk)
{
	const struct ruby_execution_context *context = walk ? load_context(walk) : NULL;

	if (!context)
		return 0;
	ruby_state(walk)->stack = context->stack;
	ruby_state(walk)->end = context->stack + context->stack_words * sizeof(u64);
	ruby_state(walk)->frame = ruby_state(walk)->innermost = context->frame;
	ruby_state(walk)->after_clause = false;
	walk->second_window.size = walk->third_window.size = 0;
	if (is_collecting(walk, context->thread))
		walk_push_script(
			walk, &(struct script_frame){ .flags = SCRIPT_C_METHOD | SCRIPT_COLLECTOR,
						      .runtime = RUNTIME_RUBY });
	/* This result stands if the loop hits its limit, which allows for hidden frames. */
	walk->sample.script_end = WALK_TOO_DEEP;
	ruby_step_loop(walk, 2 * SCRIPT_FRAMES_MAX);
	return 0;
}

/* The receiver is the innermost frame's `self`, if that is a class. */
int walk_ruby_receiver(struct walk *walk)
{
	if (!walk)
		return 0;

	u64 self = walk_read_word(walk,
				  ruby_state(walk)->innermost + offsetof(struct ruby_frame, self));

	if ((walk_read_word(walk, self) & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS &&
	    ruby_find_owner(walk, self))
		walk->receiver = walk->code.spans[RUBY_OWNER];
	return 0;
}
