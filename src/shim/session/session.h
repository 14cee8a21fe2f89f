/*
 * The shim is the small library that counts exact events inside an interpreter. This is its life:
 * a session is opened, waits until the interpreter can be hooked, and lasts until the host lets go
 * of it or dies. The next event then takes the hooks off. The library itself is never unloaded.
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

/* A language that can be traced defines one of these as shim_NAME. */
struct shim_runtime {
	u32 id; /* enum runtime_id */
	/* Whether this process has the interpreter. If it is one that we do not know, clears
	 * `known`. */
	bool (*recognise)(char *name, size_t size, bool *known);
	/* Any address in the interpreter's own file. */
	const void *(*file_address)(void);
	/* Whether it is initialised enough for await_turn() and sample_heap(). From any thread. */
	bool (*has_started)(void);
	/* These arrange for session_hook(): before main(), and in a running process from any
	 * thread. */
	void (*await_start)(void);
	void (*await_turn)(void);
	/* For SHIM_NUDGE: asks for session_hook() on the calling thread. May be NULL. */
	void (*nudge)(void);
	/* These run holding the interpreter's lock. */
	void (*hook)(struct counters *counters);
	void (*unhook)(void);
	/* From any hook, and from malloc on any thread: arranges for session_unhook() where that is
	 * safe. */
	void (*unhook_later)(void);
	/* For the allocations that it serves itself: before main() or from any thread; and from any
	 * hook. */
	void (*sample_heap)(bool is_starting);
	void (*release_heap)(void);
	void (*mend_heap)(void); /* after each sample; may be NULL */
};

/* The kernel wipes this in a forked child, which is how the child finds out. */
struct session_gate {
	struct counters *counters;
	struct session *waiting;
	u32 lock;
	u32 handover_lock;
};

struct session_state {
	struct session_gate *gate;
	u64 runtime_word; /* of the settings; 0 before the first injection */
	u32 generation; /* of the ledger: ids from an earlier one mean nothing */
	u32 thread_epoch; /* a change makes each thread look itself up again */
	bool keep_memory; /* threads that our lock does not stop may be in a hook */
};

extern struct session_state session_state;

struct session_local {
	struct counters_thread *thread;
	u64 key;
	u32 epoch;
};

extern __thread struct session_local session_local __attribute__((tls_model(SHIM_TLS_MODEL)));

/* Whether the hook that asks is one in which the interpreter may be called freely. */
enum hook_context {
	HOOK_SAFE,
	HOOK_DELICATE,
};

struct counters *session_counters_slowly(enum hook_context context);

/* Every hook starts with this. NULL once tracing has ended. */
static inline struct counters *session_counters(enum hook_context context)
{
	struct counters *counters = session_state.gate->counters;

	if (COUNTERS_UNLIKELY(!counters ||
			      __atomic_load_n(&counters->shm->owner, __ATOMIC_RELAXED) - 1 >=
				      SHM_RELEASED - 1))
		return session_counters_slowly(context);
	return counters;
}

struct counters_thread *session_find_thread(struct counters *counters, u64 key);

/* NULL if the thread is not traced. `key` is the interpreter's own thread, or 0 for the system's.
 */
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

/* Takes the waiting session, if any. Returns false if an earlier one is still on its way out. */
bool session_hook(void);

/* Does nothing while a session is under way. */
void session_unhook(void);

/* For entry.c. `size` is 0 in settings that could not be read. */
void session_begin_at_launch(const struct shim_settings *settings);
void session_attach(const struct shim_settings *settings);
bool session_is_early(void);
void session_nudge(void);

/* After the program has changed a limit on its memory. */
void session_review_limits(void);

/* The interpreter's own heap, if there is one. */
void session_sample_heap(bool at_launch);
void session_release_heap(void);
void session_mend_heap(void);

/* For what no lock of the interpreter's covers. Nothing that could call a hook may run under it. */
void session_lock(void);
void session_unlock(void);

SHIM_EXPORT long transect_shim_is_early(void);
SHIM_EXPORT void transect_shim_attach(const struct shim_settings *settings);
SHIM_EXPORT void transect_shim_nudge(void);
