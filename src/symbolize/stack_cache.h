/*
 * Maps the kernel's stack ids to stacks of the recording. An id is unique to its process. In a long
 * capture, an id that is not used for two periods is dropped.
 */
#pragma once

#include "process/table.h"
#include "recording/transform/compaction.h"

#define LOCK_ID_BITS 21

struct resolved_stack {
	uint32_t stack;
	uint32_t loss : 8; /* enum capture_loss; applies to every sample of it */
	uint32_t lock : 2; /* enum lock_state */
	uint32_t is_interrupt : 1; /* of a waker: only the handler's frames are there */
	uint32_t lock_id : LOCK_ID_BITS; /* a hash of the sample's `held_lock` */
};

struct stack_cache;

/* The table is borrowed. */
struct stack_cache *stack_cache_new(struct process_table *processes);
void stack_cache_free(struct stack_cache *cache);

void stack_cache_add(struct stack_cache *cache, pid_t pid, uint64_t id,
		     struct resolved_stack stack);

/* Returns false, and leaves `stack` alone, if the id is not known. */
bool stack_cache_find(const struct stack_cache *cache, pid_t pid, uint64_t id,
		      struct resolved_stack *stack);

/* Keeps a stack through the next aging, if its id is known. */
void stack_cache_refresh(struct stack_cache *cache, pid_t pid, uint64_t id);

/* Drops the stacks that have been neither added nor refreshed since the previous call. */
void stack_cache_age(struct stack_cache *cache);

/* Keeps all its stacks through the compaction, and takes on their new numbers. */
void stack_cache_compact(struct stack_cache *cache, struct compaction *compaction);
