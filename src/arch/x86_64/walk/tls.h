/* Thread-local storage on x86-64, read from outside the thread. */
#pragma once

#include "walk/common.h"

/* Offsets in glibc's struct pthread, which the thread pointer points to. */
#define GLIBC_DTV 8
#define GLIBC_DTV_ENTRY_BYTES 16
#define GLIBC_DTV_UNALLOCATED (~0ULL)
#define GLIBC_FIRST_KEY_BLOCK 0x310
#define GLIBC_KEY_BLOCKS 0x510
#define GLIBC_KEYS_PER_BLOCK 32
#define GLIBC_KEY_ENTRY_BYTES 16
#define GLIBC_KEY_ENTRY_DATA 8

/* pthread_getspecific(key) for the sampled thread. */
WALK_INLINE u64 tls_key_value(struct walk *walk, u32 key)
{
	u64 block = walk->thread_pointer + GLIBC_FIRST_KEY_BLOCK;

	if (key >= GLIBC_KEYS_PER_BLOCK)
		block = walk_read_word(walk, walk->thread_pointer + GLIBC_KEY_BLOCKS +
						     key / GLIBC_KEYS_PER_BLOCK * sizeof(u64));
	return walk_read_word(walk,
			      block + (u64)(key % GLIBC_KEYS_PER_BLOCK) * GLIBC_KEY_ENTRY_BYTES +
				      GLIBC_KEY_ENTRY_DATA);
}

/* The variable's address, or 0 if the thread has no TLS block for its library yet. */
WALK_INLINE u64 tls_dynamic_address(struct walk *walk, const struct tls_variable *variable)
{
	if (variable->model == TLS_GOT_OFFSET)
		return walk->thread_pointer + walk_read_word(walk, variable->got);

	struct {
		u64 module;
		u64 offset;
	} pair;

	if (!walk_read(walk, &pair, sizeof(pair), variable->got))
		return 0;

	u64 dtv = walk_read_word(walk, walk->thread_pointer + GLIBC_DTV);
	u64 block = walk_read_word(walk, dtv + pair.module * GLIBC_DTV_ENTRY_BYTES);

	return block && block != GLIBC_DTV_UNALLOCATED ? block + pair.offset + variable->offset : 0;
}

/* The sampled thread's value of a pointer variable, or 0. */
WALK_INLINE u64 tls_variable_value(struct walk *walk, const struct tls_variable *variable)
{
	if (variable->model == TLS_FIXED)
		return walk_read_word(walk, walk->thread_pointer + variable->offset);

	struct walk_constant *address = &walk->tls_address;
	u64 tag = walk_constant_tag(walk, walk_mix(variable->got, walk->sample.key.tid));

	if (address->tag != tag || !address->value)
		*address = (struct walk_constant){ tag, tls_dynamic_address(walk, variable) };
	return walk_read_word(walk, address->value);
}
