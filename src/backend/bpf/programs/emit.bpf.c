// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Implements emit.h, and the callbacks through which the walkers send code to user space. */
#include "backend/bpf/programs/emit.h"
#include "backend/bpf/programs/maps.h"
#include "backend/bpf/programs/stack_copy.h"
#include "walk/common.h"

static __always_inline struct record_header header_for(const struct walk *walk, u16 type)
{
	struct record_header header = walk->sample.header;

	header.type = type;
	return header;
}

static __always_inline bool known_has(void *set, u64 key)
{
	const u64 *slot = map_at(set, known_slot(key, settings.known_slots, false));

	if (slot && *slot == key)
		return true;
	slot = map_at(set, known_slot(key, settings.known_slots, true));
	return slot && *slot == key;
}

static __always_inline void known_add(void *set, u64 key)
{
	u64 *first = map_at(set, known_slot(key, settings.known_slots, false));
	u64 *second = map_at(set, known_slot(key, settings.known_slots, true));

	/* If both are taken, pick at random, so two hot keys do not keep evicting each other. */
	if (first && second)
		*(!*first || (*second && bpf_get_prandom_u32() & 1) ? first : second) = key;
}

WALK_INLINE int emit_copy_page(struct walk *walk)
{
	struct scratch *scratch = map_at(&scratches, walk->sample.header.slot);

	if (!scratch || scratch->copy_next >= scratch->copy_end || !scratch->copy_pages_left)
		return WALK_STOP;

	u64 start = scratch->copy_next;
	u64 end = walk_page_start(start) + PAGE_BYTES;
	u64 size = walk_opaque((end < scratch->copy_end ? end : scratch->copy_end) - start);

	scratch->copy_next = end;
	if (size > PAGE_BYTES || !walk_read(walk, scratch->memory.bytes, size, start))
		return WALK_CONTINUE;
	scratch->copy_pages_left--;
	scratch->memory.header = header_for(walk, RECORD_MEMORY);
	scratch->memory.address = start;
	scratch->copy_failed =
		!ring_send_memory(&scratch->memory, offsetof(struct memory_record, bytes) + size);
	return scratch->copy_failed ? WALK_STOP : WALK_CONTINUE;
}
WALK_DEFINE_LOOP(emit_copy_page)

int walk_send_memory(struct walk *walk, u64 address, u64 size)
{
	struct scratch *scratch = walk ? map_at(&scratches, walk->sample.header.slot) : NULL;

	if (!scratch)
		return false;
	scratch->copy_next = address;
	scratch->copy_end = address + size;
	scratch->copy_pages_left = COPY_PAGES_MAX;
	scratch->copy_failed = false;
	emit_copy_page_loop(walk, COPY_TRIED_PAGES_MAX);
	return !scratch->copy_failed;
}

int walk_code_is_known(struct walk *walk, u64 key)
{
	return known_has(&known_code, key);
}

int walk_emit_code(struct walk *walk, u64 key, u64 address)
{
	if (!walk)
		return false;

	walk->code.header = header_for(walk, RECORD_CODE);
	walk->code.key = key;
	walk->code.address = address;
	if (!ring_send(&walk->code, sizeof(walk->code), false))
		return false;
	known_add(&known_code, key);
	return true;
}

static __always_inline bool count(const struct walk *walk)
{
	/* Linux 6.1 takes a key from the stack, but not from a global function's argument. */
	const struct count_key copy = walk->sample.key, *key = &copy;
	u64 *value = bpf_map_lookup_elem(&counts, key);
	u64 weight = walk->sample.weight;

	/* The insert can race: every CPU's idle task has tid 0, and so can have the same key. */
	if (!value && !bpf_map_update_elem(&counts, key, &weight, BPF_NOEXIST))
		return true;
	if (!value)
		value = bpf_map_lookup_elem(&counts, key);
	if (value)
		__sync_fetch_and_add(value, weight);
	return value;
}

static __always_inline bool send_count(const struct walk *walk)
{
	struct count_record record = { header_for(walk, RECORD_COUNT), walk->sample.key,
				       walk->sample.weight };

	return ring_send(&record, sizeof(record), false);
}

static __always_inline bool send_stack(struct walk *walk, bool urgent)
{
	u64 words = walk_opaque(sample_word_count(&walk->sample)) & (SAMPLE_WORDS - 1);
	u64 ids = bpf_get_current_uid_gid();

	walk->sample.uid = ids;
	walk->sample.gid = ids >> 32;
	return ring_send(&walk->sample, offsetof(struct sample_record, words) + words * sizeof(u64),
			 urgent);
}

/* Returns 0 if the same stack may not get the same id again. Never returns STACK_MISSED. */
static __always_inline u64 stack_id(struct walk *walk)
{
	const struct sample_record *sample = &walk->sample;
	u64 ends = (u64)sample->purpose << 32 | sample->lock << 24 | sample->kernel_end << 16 |
		   sample->script_end << 8 | sample->native_end;

	if (walk->incomplete)
		return 0;
	if (sample->native_end != WALK_DEFERRED)
		return walk_mix(walk->hash, ends) | 2;

	u64 digest = stack_copy_find_repeat(walk);

	return digest ? walk_mix(digest, ends) | 2 : 0;
}

/*
 * Once for each thread of an interpreter, and again when the kernel's name for it changes. The set
 * of known stacks also holds these keys.
 */
static __always_inline void announce_thread(const struct walk *walk)
{
	const struct sample_record *sample = &walk->sample;

	/* Threads whose times are followed have been announced as they started. */
	if (settings.follow_threads || !sample->table || !walk->runtime.id)
		return;

	u64 comm[2];

	__builtin_memcpy(comm, sample->key.comm, sizeof(comm));

	u64 key = walk_mix(walk_mix(walk_mix(walk->salt, sample->key.tid), comm[0]), comm[1]) | 2;

	if (known_has(&known_stacks, key))
		return;

	struct thread_seen_record record = { header_for(walk, RECORD_THREAD_SEEN),
					     sample->key.tid };

	if (ring_send(&record, sizeof(record), true))
		known_add(&known_stacks, key);
}

int emit_sample(struct walk *walk)
{
	struct cpu_counters *counter = walk ? map_at(&counters, walk->sample.header.slot) : NULL;

	if (!counter)
		return 0;

	struct sample_record *sample = &walk->sample;
	bool deferred = sample->native_end == WALK_DEFERRED;
	bool counts_itself = sample->purpose == PURPOSE_COUNT;
	u64 stack = sample->key.stack = stack_id(walk);

	announce_thread(walk);
	if (stack && known_has(&known_stacks, stack)) {
		if (counts_itself && count(walk))
			counter->counted += sample->weight;
		else if (counts_itself && !send_count(walk))
			__sync_fetch_and_add(&counter->dropped, sample->weight);
		return 0;
	}
	/* Later samples must not be counted under a stack whose copy is incomplete. */
	if (deferred && !stack_copy_send(walk))
		stack = sample->key.stack = 0;
	if (!stack && !counts_itself)
		sample->key.stack = walk_mix(sample->header.time_ns, sample->header.slot) | 2;
	if (send_stack(walk, deferred)) {
		if (stack)
			known_add(&known_stacks, stack);
		return 0;
	}
	sample->key.stack = STACK_MISSED;
	if (counts_itself && !count(walk))
		__sync_fetch_and_add(&counter->dropped, sample->weight);
	return 0;
}

int emit_hash_kernel_stack(struct walk *walk)
{
	if (!walk)
		return 0;
	for (u64 index = 0; index < KERNEL_FRAMES_MAX && index < walk->sample.kernel_count; index++)
		walk->hash = walk_mix(walk->hash, walk->sample.words[index]);
	return 0;
}
