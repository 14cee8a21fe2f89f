// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Implements stack_copy.h: sends a deferred sample's stack as deltas, in blocks. */
#include "backend/bpf/programs/stack_copy.h"
#include "backend/bpf/programs/maps.h"
#include "walk/common.h"

/* How much to copy of a stack whose end is unknown: a coroutine's, or a sigaltstack. */
#define FOREIGN_STACK_PAGES 32
#define BLOCK_WORDS (STACK_BLOCK_BYTES / sizeof(u64))
#define TRIED_BYTES (COPY_TRIED_PAGES_MAX * PAGE_BYTES)

static __always_inline struct scratch *scratch_of(const struct walk *walk)
{
	return walk ? map_at(&scratches, walk->sample.header.slot) : NULL;
}

static __always_inline u64 *block_at(struct stack_copy *copy, u64 index)
{
	return copy->page.blocks[walk_opaque(index) & (STACK_PAGE_BLOCKS - 1)];
}

static __always_inline u64 *sent_digests(struct stack_copy *copy)
{
	return copy->sent[walk_opaque(copy->page.mirror_page) & (STACK_MIRROR_PAGES - 1)];
}

/* Hashes one block of the current page. If it changed, packs it after the last changed block. */
__noinline int stack_copy_block(struct walk *walk, u64 index)
{
	struct scratch *scratch = scratch_of(walk);

	if (!scratch)
		return 0;

	struct stack_copy *copy = &scratch->stack;
	const u64 *from = block_at(copy, index);
	u64 *to = block_at(copy, copy->changed_count);
	u64 *sent = &sent_digests(copy)[walk_opaque(index) & (STACK_PAGE_BLOCKS - 1)];
	u64 digest = 1;

	for (u64 word = 0; word < BLOCK_WORDS; word++)
		digest = walk_mix(digest, from[word]);
	copy->digest = walk_mix(copy->digest, digest);
	if (!copy->is_sending || *sent == (digest | 1))
		return 0;
	*sent = digest | 1;
	for (u64 word = 0; word < BLOCK_WORDS; word++)
		to[word] = from[word];
	copy->page.changed |= 1U << (index & (STACK_PAGE_BLOCKS - 1));
	copy->changed_count++;
	return 0;
}

WALK_INLINE int stack_copy_page(struct walk *walk)
{
	struct scratch *scratch = scratch_of(walk);

	if (!scratch || scratch->copy_next >= scratch->copy_end || !scratch->copy_pages_left)
		return WALK_STOP;

	struct stack_copy *copy = &scratch->stack;
	u64 address = scratch->copy_next, start = walk_page_start(address);

	scratch->copy_next = start + PAGE_BYTES;
	if (!walk_read(walk, copy->page.blocks, PAGE_BYTES, start))
		return WALK_CONTINUE;
	scratch->copy_pages_left--;
	copy->digest = walk_mix(copy->digest, address);
	copy->page.header = walk->sample.header;
	copy->page.header.type = RECORD_STACK_PAGE;
	copy->page.address = address;
	/* Counted from the stack's end, so that shallow stacks share the same few pages. */
	copy->page.mirror_page =
		(copy->first_mirror_page + (scratch->copy_end - start) / PAGE_BYTES) %
		STACK_MIRROR_PAGES;
	copy->page.changed = copy->changed_count = 0;
	for (u64 index = 0; index < STACK_PAGE_BLOCKS; index++)
		if (start + index * STACK_BLOCK_BYTES >= copy->page.address)
			stack_copy_block(walk, index);
	if (!copy->is_sending)
		return WALK_CONTINUE;

	u64 count = walk_opaque(copy->changed_count);

	if (count <= STACK_PAGE_BLOCKS &&
	    ring_send_memory(&copy->page, offsetof(struct stack_page_record, blocks) +
						  count * STACK_BLOCK_BYTES))
		return WALK_CONTINUE;
	__builtin_memset(sent_digests(copy), 0, sizeof(copy->sent[0]));
	scratch->copy_failed = true;
	return WALK_STOP;
}
WALK_DEFINE_LOOP(stack_copy_page)

/* `start` is aligned to a block, and `end` to a page. */
__noinline int stack_copy_range(struct walk *walk, u64 start, u64 end, u32 first_mirror_page)
{
	struct scratch *scratch = scratch_of(walk);

	if (!scratch)
		return 0;
	scratch->copy_next = start;
	scratch->copy_end = end;
	scratch->stack.first_mirror_page = first_mirror_page;
	scratch->copy_pages_left = COPY_PAGES_MAX;
	stack_copy_page_loop(walk, COPY_TRIED_PAGES_MAX);
	return 0;
}

static __always_inline void copy_stack(struct walk *walk)
{
	/* The walker reads a little below the stack pointer. Anything lower is dead data. */
	u64 start = (walk->sample.cursor.registers[CPU_SP] - CPU_RED_ZONE_BYTES - ROW_PLAIN_BYTES) &
		    -STACK_BLOCK_BYTES;
	/* A thread's struct pthread is at the top of its stack. */
	bool is_main = walk->sample.key.tid == walk->sample.key.pid;
	u64 main_end = walk_page_start(walk->sample.stack_start) + PAGE_BYTES;
	u64 thread_end = walk_page_start(walk->thread_pointer) + PAGE_BYTES;

	if (main_end - start <= TRIED_BYTES) {
		stack_copy_range(walk, start, main_end, 0);
	} else if (thread_end - start <= TRIED_BYTES) {
		stack_copy_range(walk, start, thread_end, 0);
	} else {
		/* From a signal stack, the walk returns to the thread's own. */
		u64 size = FOREIGN_STACK_PAGES * PAGE_BYTES, end = is_main ? main_end : thread_end;

		stack_copy_range(walk, start, walk_page_start(start) + size, FOREIGN_STACK_PAGES);
		stack_copy_range(walk, end - size, end, 0);
	}
}

/* Hashes a register only if it points into the stack: others cannot locate a frame, and vary. */
__noinline u64 stack_copy_mix_register(struct walk *walk, u64 digest, u64 number)
{
	if (!walk)
		return 0;

	const u64 *registers = walk->sample.cursor.registers;
	u64 value = registers[walk_opaque(number) & (CPU_REGISTERS - 1)];

	return walk_mix(digest, value - registers[CPU_SP] <= TRIED_BYTES ? value : 0);
}

u64 stack_copy_find_repeat(struct walk *walk)
{
	struct scratch *scratch = scratch_of(walk);

	if (!scratch)
		return 0;

	struct stack_copy *copy = &scratch->stack;
	const struct cursor *cursor = &walk->sample.cursor;
	u64 fingerprint = walk_mix(walk_mix(walk->hash, walk->sample.table), cursor->pc);

	fingerprint = walk_mix(walk_mix(fingerprint, cursor->registers[CPU_SP]),
			       (u64)cursor->flags << 32 | cursor->known);
	/* Hash the stack only if this looks like a repeat, so that others are read only once. */
	if (fingerprint != copy->last_fingerprint) {
		copy->last_fingerprint = fingerprint;
		return 0;
	}
	for (u64 number = 0; number < CPU_REGISTERS; number++)
		fingerprint = stack_copy_mix_register(walk, fingerprint, number);
	copy->digest = fingerprint;
	copy->is_sending = false;
	copy_stack(walk);

	u64 last = copy->last_digest;

	copy->last_digest = copy->digest;
	return copy->digest == last ? last : 0;
}

int stack_copy_send(struct walk *walk)
{
	struct scratch *scratch = scratch_of(walk);

	if (!scratch)
		return false;
	scratch->copy_failed = false;
	if (!(walk->sample.cursor.flags & CURSOR_RETURNED))
		walk_send_memory(walk, walk->sample.cursor.pc, sizeof(u64));
	scratch->stack.is_sending = true;
	copy_stack(walk);
	return !scratch->copy_failed;
}
