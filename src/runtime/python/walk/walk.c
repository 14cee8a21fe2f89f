/*
 * Walks CPython's linked list of frames. A "run" is the frames of one _PyEval_EvalFrameDefault().
 *
 * A sample can interrupt a call or return between any two stores, so the list is reported as whole
 * only if it ends as this version's lists do.
 */
#include "runtime/python/walk/walk.h"
#include "abi/heap.h"
#include "walk/lease.h"

/* From 3.11, callers' frames are just below their callees', in the thread's data stack. */
#define FRAMES_BELOW_BYTES (WALK_WINDOW_BYTES - 128)
#define CFRAME_BYTES 24
#define FAST_PATH_FRAMES 32

/* Loads the _PyCFrame of the next outer evaluation loop. Its current frame ends the present run. */
WALK_INLINE bool load_outer_cframe(struct walk *walk, u64 cframe)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *state = python_state(walk);

	state->outer_cframe = cframe;
	state->outer_frame = 0;
	state->outer_previous = 0;
	if (!cframe)
		return true;
	if (!walk_read_object(walk, cframe, CFRAME_BYTES))
		return false;
	state->outer_frame = walk_object_field(walk, layout->cframe.frame);
	state->outer_previous = walk_object_field(walk, layout->cframe.previous);
	return true;
}

WALK_INLINE bool enter_outer_run(struct walk *walk)
{
	struct python_walk *state = python_state(walk);

	state->cframe = state->outer_cframe;
	state->frame = state->outer_frame;
	return load_outer_cframe(walk, state->outer_previous);
}

/*
 * 3.11 and 3.12 publish a cframe before setting its current_frame. So if the very first frame is
 * invalid, that loop is only just starting: retry from the loop around it instead of failing.
 */
WALK_FUNCTION int python_retry_or_fail(struct walk *walk, int end)
{
	if (!walk)
		return WALK_STOP;
	if (!python_state(walk)->in_first_run || walk->sample.script_count)
		return walk_end_script(walk, end);
	python_state(walk)->in_first_run = false;
	return enter_outer_run(walk) ? WALK_CONTINUE : walk_end_script(walk, end);
}

/* Brent's cycle detection. A frame can become current while its `previous` link is still stale. */
WALK_INLINE bool closes_cycle(struct python_walk *state)
{
	if (state->frame == state->cycle_checkpoint)
		return true;
	state->steps++;
	if (!(state->steps & (state->steps - 1)))
		state->cycle_checkpoint = state->frame;
	return false;
}

/* The offset of the frame's instruction in its bytecode. */
WALK_INLINE s32 frame_position(struct walk *walk, const u8 *frame, u64 code)
{
	const struct python_layout *layout = python_layout(walk);
	u64 instruction = walk_field(frame, layout->frame.instruction);
	u64 bytecode = code + layout->code.bytecode;

	if (layout->instruction_bytes)
		return (s32)((u32)instruction * layout->instruction_bytes);
	if (layout->frame.bytecode_index) {
		u32 index = walk_field(frame, layout->frame.bytecode_index);

		if (index) {
			u64 copies = walk_read_word(walk, code + layout->code.bytecode_copies);

			bytecode = walk_read_word(walk, copies + PYTHON_BYTECODE_COPIES_OFFSET +
								index * sizeof(u64));
		}
	}
	return (s32)(instruction - bytecode);
}

WALK_INLINE u64 frame_fingerprint(const struct walk *walk, const u8 *frame, u64 address)
{
	const struct python_layout *layout = python_layout(walk);

	return lease_fingerprint(walk->salt, address, walk_field(frame, layout->frame.code),
				 walk_field(frame, layout->frame.instruction));
}

/*
 * The fast path for consecutive callers that are leased and in the window, with the walk's state in
 * registers. It leaves everything else, and the last frame of a run, to python_step().
 */
WALK_FUNCTION int python_fast_path(struct walk *walk)
{
	if (!walk || !lease_is_allowed(walk) ||
	    walk->sample.script_count > SCRIPT_FRAMES_MAX - FAST_PATH_FRAMES)
		return 0;

	u64 address = python_state(walk)->frame, hash = walk->hash;
	u64 word = sample_native_start(&walk->sample);
	u64 count = 0;

	for (; count < FAST_PATH_FRAMES && address >= walk->window.start; count++) {
		const u8 *frame = walk_window_at(&walk->window, address);
		u64 previous = walk_field(frame, python_layout(walk)->frame.previous);
		struct lease *lease = lease_slot(walk, address);

		if (previous >= address || previous == python_state(walk)->outer_frame ||
		    !lease_holds(walk, lease, frame_fingerprint(walk, frame, address)))
			break;
		lease->uses++;
		*(struct script_frame *)walk_sample_word(walk, word) = lease->frame;
		word += SCRIPT_FRAME_WORDS;
		hash = walk_mix_script(hash, &lease->frame);
		address = previous;
	}
	python_state(walk)->frame = address;
	walk->hash = hash;
	walk->sample.script_count += count;
	return 0;
}

/* Returns WALK_WHOLE, or why the frame could not be added. */
WALK_INLINE int python_push_frame(struct walk *walk, const u8 *frame)
{
	const struct python_layout *layout = python_layout(walk);
	u8 owner = layout->frame.owner ? walk_field(frame, layout->frame.owner) : 0;

	if (layout->entry_owner && owner >= layout->entry_owner) {
		/* An entry frame: it has no code, and the loop keeps it on the C stack. */
		walk_mark_entry(walk, python_state(walk)->frame);
		return WALK_WHOLE;
	}

	u64 fingerprint = frame_fingerprint(walk, frame, python_state(walk)->frame);
	struct lease *lease = lease_slot(walk, python_state(walk)->frame);

	if (lease_is_allowed(walk) && lease_holds(walk, lease, fingerprint)) {
		lease->uses++;
	} else {
		u64 code = walk_field(frame, layout->frame.code) & ~PYTHON_CODE_TAG_MASK;
		struct script_frame read = {
			.code = python_code_key(walk, code),
			.position = frame_position(walk, frame, code),
			.flags = owner == PYTHON_OWNER_GENERATOR ? SCRIPT_GENERATOR : 0,
			.runtime = RUNTIME_PYTHON,
		};

		if (!read.code)
			return WALK_INCONSISTENT;
		lease_renew(walk, lease, fingerprint, &read, LEASE_FRAME_MAX_NS);
	}
	if (!walk_push_script(walk, &lease->frame))
		return WALK_TOO_DEEP;
	/* Before 3.11 each frame is a run, without an entry frame: five native frames in 3.9. */
	if (layout->instruction_bytes)
		walk_mark_entry(walk, 0);
	return WALK_WHOLE;
}

WALK_INLINE bool run_is_open(struct walk *walk)
{
	return walk->sample.script_count && !(walk_last_script(walk)->flags & SCRIPT_ENTRY);
}

WALK_INLINE int python_step(struct walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *state = python_state(walk);

	if (!state->frame) {
		if (run_is_open(walk) || state->outer_frame)
			return python_retry_or_fail(walk, WALK_INCONSISTENT);
		return walk_end_script(walk, WALK_WHOLE);
	}
	if (closes_cycle(state)) {
		/* Nothing says which link is the stale one. */
		walk->sample.script_count = !!walk->sample.script_count;
		return walk_end_script(walk, WALK_INCONSISTENT);
	}
	if (!walk_window_cover(walk, &walk->window, state->frame, layout->frame.size,
			       layout->instruction_bytes ? 0 : FRAMES_BELOW_BYTES, 0))
		return python_retry_or_fail(walk, WALK_UNREADABLE);

	const u8 *frame = walk_window_at(&walk->window, state->frame);
	int end = python_push_frame(walk, frame);

	if (end == WALK_TOO_DEEP)
		return walk_end_script(walk, end);
	if (end != WALK_WHOLE)
		return python_retry_or_fail(walk, end);

	state->frame = walk_field(frame, layout->frame.previous);
	if (layout->thread.cframe && state->frame == state->outer_frame) {
		if (!layout->entry_owner)
			walk_mark_entry(walk, state->cframe);
		else if (run_is_open(walk))
			return walk_end_script(walk, WALK_INCONSISTENT);
		state->in_first_run = false;
		if (!enter_outer_run(walk))
			return walk_end_script(walk, WALK_UNREADABLE);
	} else if (state->in_first_run && !walk->sample.script_count) {
		/* An entry frame that does not link to the outer loop is an earlier call's. */
		return python_retry_or_fail(walk, WALK_INCONSISTENT);
	} else if (!layout->instruction_bytes &&
		   walk_window_holds(&walk->window, state->frame, layout->frame.size)) {
		python_fast_path(walk);
	}
	return WALK_CONTINUE;
}
WALK_DEFINE_LOOP(python_step)

int walk_python(struct walk *walk)
{
	if (!walk || !python_find_thread(walk))
		return 0;

	const struct python_layout *layout = python_layout(walk);
	struct python_walk *state = python_state(walk);

	*state = (struct python_walk){ 0 };
	if (!layout->thread.cframe) {
		state->frame = state->innermost = walk_object_field(walk, layout->thread.frame);
	} else if (load_outer_cframe(walk, walk_object_field(walk, layout->thread.cframe)) &&
		   enter_outer_run(walk)) {
		state->in_first_run = true;
		state->innermost = state->frame;
	} else {
		return walk_end_script(walk, WALK_UNREADABLE);
	}
	/* This result stands if the loop hits its limit. Each frame may have an entry frame too. */
	walk->sample.script_end = WALK_TOO_DEEP;
	python_step_loop(walk, 2 * SCRIPT_FRAMES_MAX + 4);
	return 0;
}

/* The receiver is the tp_name of the type of the innermost frame's first local. */
int walk_python_receiver(struct walk *walk)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	/* From 3.11 localsplus is at the end of the frame, and from 3.14 it is tagged. */
	u64 first = walk_read_word(walk, python_state(walk)->innermost +
						 (layout->frame.locals ?: layout->frame.size));
	u64 type = walk_read_word(walk, (first & ~3ULL) + layout->object.type);

	walk->receiver =
		(struct span){ walk_read_word(walk, type + layout->object.type_size - sizeof(u64)),
			       HEAP_RECEIVER_BYTES };
	return 0;
}
