/*
 * The script functions of one process, by the walkers' keys.
 *
 * The kernel describes a function once, and then refers to it. So a cache that has grown too large
 * is emptied in two steps: the kernel is made to forget every key, and what has been neither used
 * nor described again is freed once no sample can refer to it.
 */
#pragma once

#include "backend/bpf/maps/loader.h"
#include "runtime/type.h"

struct code_cache {
	/* For the namer: the frame of each key and position, as of its `generation`. */
	GHashTable *frames;
	u32 frames_generation;

	/* Private. */
	GHashTable *current, *retired;
	size_t current_bytes, limit_bytes;
	size_t revived_bytes; /* that have come back from `retired` */
	u64 retired_ns;
};

struct code_cache *code_cache_new(void);
void code_cache_free(struct code_cache *cache);

/* Takes `code`, whose key must be new. */
void code_cache_add(struct code_cache *cache, u64 key, struct script_code *code);

/* Valid until the next sweep; or NULL. */
const struct script_code *code_cache_find(struct code_cache *cache, u64 key);

/* All records from before `drained_ns` must have been taken. `loader` is NULL without BPF. */
void code_cache_sweep(struct code_cache *cache, struct bpf_loader *loader, u64 drained_ns);
