/*
 * Counts one process's events into its shared memory. The shim runs this inside the process, and
 * transect runs it for a process whose events come from USDT probes.
 *
 * Nothing here blocks or fails: what does not fit is counted as a loss. Threads may call in
 * parallel, each with its own counters_thread.
 */
#pragma once

#include "abi/shared_memory.h"
#include "abi/shim.h"
#include "counters/lock.h"
#include "counters/map.h"
#include "counters/memory.h"

#define COUNTERS_UNLIKELY(condition) __builtin_expect(!!(condition), false)

struct counters {
	struct shared_memory *shm;
	const struct shim_settings *settings;
	bool parallel; /* the interpreter has no global lock, so hooks run concurrently */

	/* Private. */
	u32 lock;
	struct map strings, symbols, threads, sites, objects;
	struct counters_thread *spare_threads;
	u32 truncated;
	u64 steps_lost;
};

/* `shm` must be zeroed. It and the settings are borrowed. */
void counters_init(struct counters *counters, struct shared_memory *shm,
		   const struct shim_settings *settings);
void counters_clear(struct counters *counters);

static inline void counters_lose(struct counters *counters, enum shm_loss loss, u64 count)
{
	__atomic_fetch_add(&counters->shm->losses[loss], count, __ATOMIC_RELAXED);
}

/* Returns false, and counts nothing, if the ring is full. */
bool counters_send(struct counters *counters, enum ring_id ring, const struct shm_event *event);

/* Sends to RING_RARE, and counts a loss if that is full. */
void counters_report(struct counters *counters, const struct shm_event *event);

/* Symbols. */

struct symbol_names {
	enum symbol_kind kind;
	u32 line;
	const char *name;
	/* These may be NULL. */
	const char *file, *path, *owner, *bare_name;
};

/* Interns a symbol: equal names give the same id. Returns 0 if the tables are full. */
u32 counters_symbol(struct counters *counters, const struct symbol_names *names);

/* The symbol for the same function at another line. */
u32 counters_place(struct counters *counters, u32 function, u32 line);

static inline const struct shm_symbol *counters_symbol_at(const struct counters *counters,
							  u32 symbol)
{
	return &counters->shm->symbols[symbol];
}

static inline const char *counters_text(const struct counters *counters, u32 offset)
{
	return counters->shm->text + offset;
}

/* Whether a pattern of --only or --skip names this function or its file, which may be NULL. */
bool counters_pattern_matches(const char *pattern, const char *name, const char *path);

/* Objects. A free is counted only if the object's allocation was seen. */

/* The allocation site, or 0 if such objects are not counted. `place` may be 0. */
u32 counters_site(struct counters *counters, u32 class, u32 place);
void counters_create(struct counters *counters, u32 site, u64 address);

/* Returns the object's site, or 0. */
u32 counters_destroy(struct counters *counters, u64 address);

/* Call this after a GC has moved objects. */
void counters_relocate(struct counters *counters,
		       unsigned long (*new_address)(unsigned long address));

/* For the files of this folder. Nothing that could call a hook runs under `lock`. */

/* Doubles an array from counters_allocate(). On failure, counts a loss and returns NULL. */
void *counters_grow(struct counters *counters, void *array, u32 *capacity, u32 first_capacity,
		    size_t item_bytes);

void counters_free_threads(struct counters *counters);

/* Appends to a table, under the lock. Returns the row, or 0 if it is full. */
#define COUNTERS_APPEND(counters, table, ...)                                                      \
	counters_append((counters), (counters)->shm->table, sizeof((counters)->shm->table),        \
			&(counters)->shm->counts.table,                                            \
			&(typeof(*(counters)->shm->table)){ __VA_ARGS__ },                         \
			sizeof(*(counters)->shm->table))

u32 counters_append(struct counters *counters, void *table, size_t table_bytes, u32 *count,
		    const void *row, size_t row_bytes);
