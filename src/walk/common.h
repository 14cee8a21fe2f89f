/*
 * Reading memory and building the sample, for all walkers.
 *
 * In the kernel a read costs about the same for 8 bytes as for 500, so stacks are read through a
 * window, and objects whole. A read fails if any byte is missing, so blocks stop at page ends.
 */
#pragma once

#include "walk/port.h"

#define WALK_MULTIPLIER 0x9e3779b97f4a7c15ULL
#define WALK_STACK_BLOCK_BYTES (WALK_WINDOW_BYTES - 128)

WALK_INLINE bool walk_has_other_runtime(const struct walk *walk, u64 index)
{
	return index < OTHER_RUNTIMES && walk->other_runtimes[index].id;
}

WALK_INLINE u64 walk_mix(u64 hash, u64 value)
{
	hash = (hash ^ value) * WALK_MULTIPLIER;
	return hash ^ (hash >> 29);
}

WALK_INLINE u64 walk_page_start(u64 address)
{
	return address & ~(PAGE_BYTES - 1);
}

/* The word at `address`, or 0 if it cannot be read. */
WALK_INLINE u64 walk_read_word(struct walk *walk, u64 address)
{
	u64 word;

	return walk_read(walk, &word, sizeof(word), address) ? word : 0;
}

WALK_INLINE bool walk_read_block(struct walk *walk, u8 *to, u64 capacity, u64 address, u64 size)
{
	size = walk_opaque(size);
	return size <= capacity && walk_read(walk, to, size, address);
}

WALK_INLINE bool walk_read_object(struct walk *walk, u64 address, u64 size)
{
	return walk_read_block(walk, walk->object, WALK_OBJECT_BYTES, address, size);
}

WALK_INLINE u64 walk_object_field(const struct walk *walk, u64 offset)
{
	return walk_field(walk->object, offset);
}

WALK_INLINE bool walk_window_holds(const struct walk_window *window, u64 address, u64 size)
{
	return address - window->start < window->size &&
	       address - window->start + size <= window->size;
}

/* Makes `size` bytes at `address` available, with up to `below` and `above` bytes around them. */
WALK_INLINE bool walk_window_cover(struct walk *walk, struct walk_window *window, u64 address,
				   u64 size, u64 below, u64 above)
{
	if (!WALK_UNLIKELY(!walk_window_holds(window, address, size)))
		return true;

	u64 room_below = address - walk_page_start(address);
	u64 room_above = -(address + size) & (PAGE_BYTES - 1);

	below = below < room_below ? below : room_below;
	above = above < room_above ? above : room_above;
	window->start = address - below;
	window->size = below + size + above;
	if (walk_read_block(walk, window->bytes, WALK_WINDOW_BYTES, window->start, window->size))
		return true;
	window->size = 0;
	return false;
}

/* Where the window has `address`. Read from there with walk_field(). */
WALK_INLINE const u8 *walk_window_at(const struct walk_window *window, u64 address)
{
	return window->bytes + (walk_opaque(address - window->start) & (WALK_WINDOW_BYTES - 1));
}

WALK_INLINE void *walk_sample_word(struct walk *walk, u64 index)
{
	return &walk->sample.words[walk_opaque(index) & (SAMPLE_WORDS - 1)];
}

WALK_INLINE struct walk_memo *walk_memo_slot(struct walk *walk, u64 address)
{
	return &walk->memo[walk_opaque(walk_mix(0, address) >> 32) & (WALK_MEMO_SLOTS - 1)];
}

/* The value that walk_remember() stored for `address` during this sample, or 0. */
WALK_INLINE u64 walk_recall(struct walk *walk, u64 address)
{
	const struct walk_memo *memo = walk_memo_slot(walk, address);

	if (memo->address != address || memo->time_ns != walk->sample.header.time_ns)
		return 0;
	return memo->value;
}

WALK_INLINE u64 walk_remember(struct walk *walk, u64 address, u64 value)
{
	*walk_memo_slot(walk, address) =
		(struct walk_memo){ address, walk->sample.header.time_ns, value };
	return value;
}

/* The tag changes every 17 ms, so that a cached value does not survive a reused id or address. */
WALK_INLINE u64 walk_constant_tag(const struct walk *walk, u64 owner)
{
	return walk_mix(walk->salt + owner, walk->sample.header.time_ns >> 24) | 1;
}

/* The rest is for script walkers. */

#define WALK_STATE(type, walk, id) STORED_AS(type, (walk)->states[(id)-1])

/* Hashes exactly `size` bytes of `walk->text`, from `offset`. */
u64 walk_mix_text(struct walk *walk, u64 hash, u64 offset, u64 size);

/* Calls walk_emit_code() for the current runtime. Returns false if out of room. */
WALK_INLINE bool walk_send_code(struct walk *walk, u64 key, u64 address)
{
	walk->code.runtime = walk->runtime.id;
	return walk_emit_code(walk, key, address);
}

WALK_INLINE int walk_end_script(struct walk *walk, enum walk_end end)
{
	walk->sample.script_end = end;
	return WALK_STOP;
}

WALK_INLINE u64 walk_mix_script(u64 hash, const struct script_frame *frame)
{
	u64 word; /* position, flags and runtime */

	__builtin_memcpy(&word, (const u64 *)frame + 2, sizeof(word));
	return walk_mix(hash, frame->code + word);
}

/* Returns false if the sample is full. */
WALK_INLINE bool walk_push_script(struct walk *walk, const struct script_frame *frame)
{
	if (walk->sample.script_count >= SCRIPT_FRAMES_MAX)
		return false;
	*(struct script_frame *)walk_sample_word(walk, sample_native_start(&walk->sample)) = *frame;
	walk->sample.script_count++;
	walk->hash = walk_mix_script(walk->hash, frame);
	return true;
}

/* The last frame pushed. There must be one. */
WALK_INLINE struct script_frame *walk_last_script(struct walk *walk)
{
	return walk_sample_word(walk, sample_native_start(&walk->sample) - SCRIPT_FRAME_WORDS);
}

/* Marks the last frame pushed, if any, as the outermost of one call of the evaluation loop. */
WALK_INLINE void walk_mark_entry(struct walk *walk, u64 marker)
{
	if (!walk->sample.script_count)
		return;

	struct script_frame *frame = walk_last_script(walk);

	if (frame->flags & SCRIPT_ENTRY)
		return;
	frame->flags |= SCRIPT_ENTRY;
	frame->marker = marker;
	walk->hash = walk_mix(walk->hash, SCRIPT_ENTRY);
}
