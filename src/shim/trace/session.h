/*
 * The shim's part in `trace`: counting exact events inside an interpreter. Here a session is one
 * trace: it is opened, waits until the interpreter can be hooked, and lasts until transect releases
 * its shared memory or dies. The next event then removes the hooks. The shim is never unloaded.
 *
 * It links against nothing. Weak references find the interpreter, and any C library will do.
 */
#pragma once

#include "counters/calls.h"
#include "counters/clock.h"
#include "runtime/registry.h"
#include "shim/base/tls.h"

#define SHIM_EXPORT __attribute__((visibility("default")))
#define SHIM_WEAK __attribute__((weak, visibility("default")))

#define SHIM_COUNT(array) (sizeof(array) / sizeof(*(array)))

/* One of a symbol's strings, such as `name` or `file`, for a USDT probe. */
#define SYMBOL_TEXT(counters, symbol, part)                                                        \
	counters_text(counters, counters_symbol_at(counters, symbol)->part)

/* A language that can be traced defines one of these as shim_NAME. */
struct shim_runtime {
	u32 id; /* enum runtime_id */
	/* Whether the process has this interpreter. Clears `known` for an unsupported build. */
	bool (*recognise)(char *name, size_t size, bool *known);
	/* Any address in the interpreter's own file. */
	const void *(*file_address)(void);
	/* Whether it is initialised enough for hook_later() and sample_heap(). From any thread. */
	bool (*has_started)(void);
	/* These schedule session_hook(): before main(); and after injection, from any thread. */
	void (*await_start)(void);
	void (*hook_later)(void);
	/* For SHIM_REQUEST_HOOKS: schedules session_hook() on the calling thread. May be NULL. */
	void (*request_hook)(void);
	/* These run holding the interpreter's lock. */
	void (*hook)(struct counters *counters);
	void (*unhook)(void);
	/* Schedules session_unhook() for a safe point. Called from any hook, or any malloc. */
	void (*unhook_later)(void);
	/* For its own allocator. Called before main() or on any thread; and from any hook. */
	void (*sample_heap)(bool is_starting);
	void (*release_heap)(void);
	void (*repair_heap)(void); /* reinstalls lost hooks after each sample; may be NULL */
};

/* A forked child detects the fork by finding this zeroed (MADV_WIPEONFORK). */
struct session_page {
	struct counters *counters;
	struct trace_session *waiting;
	u32 lock;
	u32 handover_lock;
};

struct session_state {
	struct session_page *page;
	u64 runtime_word; /* copied from the settings; 0 before the first injection */
	u32 generation; /* of the counters: ids from an earlier generation are invalid */
	u32 thread_epoch; /* a change makes each thread look itself up again */
	bool keep_memory; /* threads that no lock excludes may still be in a hook */
};

extern struct session_state session_state;

struct session_local {
	struct counters_thread *thread;
	u64 key;
	u32 epoch;
};

extern __thread struct session_local session_local __attribute__((tls_model(SHIM_TLS_MODEL)));

/* Whether the calling hook may call into the interpreter freely. */
enum hook_context {
	HOOK_SAFE,
	HOOK_UNSAFE,
};

struct counters *session_counters_slow_path(enum hook_context context);

/* Every hook calls this first. Returns NULL once tracing has ended. */
static inline struct counters *session_counters(enum hook_context context)
{
	struct counters *counters = session_state.page->counters;

	if (COUNTERS_UNLIKELY(!counters ||
			      __atomic_load_n(&counters->shm->owner, __ATOMIC_RELAXED) - 1 >=
				      SHM_RELEASED - 1))
		return session_counters_slow_path(context);
	return counters;
}

/* Counts one loss, unless tracing has ended. From any hook. */
void session_lose(enum shm_loss loss);

struct counters_thread *session_find_thread(struct counters *counters, u64 key);

/* Returns NULL for an untraced thread. `key` is the interpreter's thread, or 0 for the OS's. */
static inline struct counters_thread *session_thread(struct counters *counters, u64 key)
{
	if (COUNTERS_UNLIKELY(session_local.epoch != session_state.thread_epoch ||
			      session_local.key != key))
		return session_find_thread(counters, key);
	return session_local.thread;
}

static inline u64 session_now(const struct counters *counters)
{
	return counters_clock_read(&counters->settings->clock);
}

static inline bool session_counts(const struct counters *counters, unsigned int kinds)
{
	return counters->settings->counted & kinds;
}

static inline bool session_hooks(const struct counters *counters, unsigned int kinds)
{
	return counters->settings->hooked & kinds;
}

/* Hooks the waiting session, if any. Returns false if an earlier one is still being unhooked. */
bool session_hook(void);

/* Removes the hooks of a session that has ended. Does nothing while it is active. */
void session_unhook(void);

/* For entry.c. `size` is 0 in settings that could not be read. */
void session_begin_at_launch(const struct shim_settings *settings);
void session_attach(const struct shim_settings *settings);
bool session_is_early(void);
void session_request_hook(void);

/* Call this after the program has changed a resource limit on its memory. */
void session_review_limits(void);

/* These forward to the runtime's functions for its own allocator, if there is a runtime. */
void session_sample_heap(bool at_launch);
void session_release_heap(void);
void session_repair_heap(void);

/* Protects what no interpreter lock does. Nothing that could call a hook may run under it. */
void session_lock(void);
void session_unlock(void);

SHIM_EXPORT long transect_shim_is_early(void);
SHIM_EXPORT void transect_shim_attach(const struct shim_settings *settings);
SHIM_EXPORT void transect_shim_request_hooks(void);
