/*
 * Counts one process's events into its segment. The shim keeps a ledger inside the process, and the
 * host keeps one for a process whose events come from static probes.
 *
 * Nothing here blocks or fails: what does not fit is counted as a loss. Threads may call in
 * parallel, each with its own ledger_thread.
 */
#pragma once

#include "abi/segment.h"
#include "abi/shim.h"
#include "ledger/lock.h"
#include "ledger/map.h"
#include "ledger/memory.h"

#define LEDGER_UNLIKELY(condition) __builtin_expect(!!(condition), false)

struct ledger {
	struct segment *segment;
	const struct shim_settings *settings;
	bool parallel; /* no global lock keeps the interpreter's threads apart */

	/* Private. */
	u32 lock;
	struct map strings, symbols, threads, sites, objects;
	struct ledger_thread *spare_threads;
	u32 truncated;
	u64 steps_lost;
};

/* The segment is all zero. Both it and the settings are borrowed. */
void ledger_init(struct ledger *ledger, struct segment *segment,
		 const struct shim_settings *settings);
void ledger_clear(struct ledger *ledger);

static inline void ledger_lose(struct ledger *ledger, enum segment_loss loss, u64 count)
{
	__atomic_fetch_add(&ledger->segment->losses[loss], count, __ATOMIC_RELAXED);
}

/* Returns false, and counts nothing, if the ring is full. */
bool ledger_send(struct ledger *ledger, enum ring_id ring, const struct segment_event *event);

/* For RING_RARE. */
void ledger_report(struct ledger *ledger, const struct segment_event *event);

/* Symbols. */

struct symbol_names {
	enum symbol_kind kind;
	u32 line;
	const char *name;
	/* These may be NULL. */
	const char *file, *path, *owner, *bare_name;
};

/* Equal names give the same symbol. 0 if there is no room. */
u32 ledger_symbol(struct ledger *ledger, const struct symbol_names *names);

/* The same function at another line. */
u32 ledger_place(struct ledger *ledger, u32 function, u32 line);

static inline const struct segment_symbol *ledger_symbol_at(const struct ledger *ledger, u32 symbol)
{
	return &ledger->segment->symbols[symbol];
}

static inline const char *ledger_text(const struct ledger *ledger, u32 offset)
{
	return ledger->segment->text + offset;
}

/* Whether a pattern of --only or --skip names this function or its file, which may be NULL. */
bool ledger_pattern_matches(const char *pattern, const char *name, const char *path);

/* Objects. One that was not seen being made is not counted when it is freed. */

/* 0 if such objects are not counted. `place` may be 0. */
u32 ledger_site(struct ledger *ledger, u32 class, u32 place);
void ledger_create(struct ledger *ledger, u32 site, u64 address);

/* Returns the object's site, or 0. */
u32 ledger_destroy(struct ledger *ledger, u64 address);

/* After a collector has moved objects. */
void ledger_relocate(struct ledger *ledger, unsigned long (*new_address)(unsigned long address));

/* For the files of this folder. Nothing that could call a hook runs under the lock. */

static inline void ledger_lock(struct ledger *ledger)
{
	lock_take(&ledger->lock);
}

static inline void ledger_unlock(struct ledger *ledger)
{
	lock_release(&ledger->lock);
}

/* As realloc(), for what ledger_allocate() gave. */
void *ledger_enlarge(void *block, size_t old_size, size_t size);

void ledger_free_threads(struct ledger *ledger);

/* Appends to a table, under the lock. Returns the row, or 0 if it is full. */
#define LEDGER_APPEND(ledger, table, ...)                                                          \
	ledger_append((ledger), (ledger)->segment->table, sizeof((ledger)->segment->table),        \
		      &(ledger)->segment->counts.table,                                            \
		      &(typeof(*(ledger)->segment->table)){ __VA_ARGS__ },                         \
		      sizeof(*(ledger)->segment->table))

u32 ledger_append(struct ledger *ledger, void *table, size_t table_bytes, u32 *count,
		  const void *row, size_t row_bytes);
