/* What the kernel's ids of one process's stacks stand for in the recording. */
#pragma once

#include "recording/transform/compaction.h"

#define LOCK_ID_BITS 21

struct resolved_stack {
	uint32_t stack;
	uint32_t loss : 8; /* enum capture_loss; applies to every sample of it */
	uint32_t lock : 2; /* enum lock_state */
	uint32_t is_interrupt : 1; /* of a waker: only the handler's frames are there */
	uint32_t lock_id : LOCK_ID_BITS; /* a hash of the sample's `held_lock` */
};

struct stack_cache {
	/* Private. From id to struct resolved_stack, which is packed into the pointer. */
	GHashTable *current;
	GHashTable *old; /* those of the period before */
};

void stack_cache_init(struct stack_cache *cache);
void stack_cache_clear(struct stack_cache *cache);

void stack_cache_add(struct stack_cache *cache, uint64_t id, struct resolved_stack stack);

/* Returns false, and leaves `stack` alone, if the id is not known. */
bool stack_cache_find(const struct stack_cache *cache, uint64_t id, struct resolved_stack *stack);

/* Keeps a stack through the next aging, if its id is known. */
void stack_cache_refresh(struct stack_cache *cache, uint64_t id);

/* Drops the old stacks, and makes the others old. */
void stack_cache_age(struct stack_cache *cache);

/* Keeps all its stacks through the compaction, and takes on their new numbers. */
void stack_cache_keep(struct stack_cache *cache, struct compaction *compaction);
