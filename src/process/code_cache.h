/*
 * The script functions of one process, by the walkers' keys.
 *
 * The kernel describes a function once, and then refers to it. So a cache that has grown too large
 * is emptied in two steps: the kernel is made to forget every key, and what has been neither used
 * nor described again is freed once no sample can refer to it.
 */
#pragma once

#include "runtime/type.h"

struct code_cache;

struct code_cache *code_cache_new(void);
void code_cache_free(struct code_cache *cache);

/* Takes `code`, whose key must be new. */
void code_cache_add(struct code_cache *cache, u64 key, struct script_code *code);

/* Valid until the next sweep; or NULL. */
const struct script_code *code_cache_find(struct code_cache *cache, u64 key);

typedef void code_evicted_callback(void *context, u64 key);

/* Every event from before `drained_ns` must have been handled. */
void code_cache_sweep(struct code_cache *cache, u64 drained_ns, code_evicted_callback *on_evicted,
		      void *context);

/* A key for tables that have an entry for each function and position in it. */
static inline void *code_cache_position_key(const struct script_frame *frame)
{
	return GSIZE_TO_POINTER(frame->code + frame->position * 0x9e3779b97f4a7c15ULL);
}
