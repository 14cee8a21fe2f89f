/* CPython's private structures that only the shim uses. A test checks them against its headers. */
#pragma once

#include <pthread.h>

#include "runtime/python/shim/structures.h"

/* Byte offsets. 0 means that the shim has no use for the field in this version. */
struct py_offsets {
	u16 pending_lock, eval_breaker, tracing_possible; /* in PyInterpreterState */
	u16 audit_hooks; /* in _PyRuntime */
	u16 profile_function; /* in PyThreadState, from 3.12 */
};

static inline struct py_offsets py_offsets_of(int minor)
{
	switch (minor) {
	case 9:
		return (struct py_offsets){ .pending_lock = 80,
					    .eval_breaker = 72,
					    .tracing_possible = 68,
					    .audit_hooks = 648 };
	case 10:
		return (struct py_offsets){ .pending_lock = 80,
					    .eval_breaker = 68,
					    .audit_hooks = 648 };
	case 11:
		return (struct py_offsets){ .pending_lock = 112,
					    .eval_breaker = 100,
					    .audit_hooks = 656 };
	case 12:
		return (struct py_offsets){ .pending_lock = 408, .profile_function = 64 };
	case 13:
	case 14:
		return (struct py_offsets){ .profile_function = 80 };
	case 15:
		return (struct py_offsets){ .profile_function = 104 };
	default:
		return (struct py_offsets){ 0 };
	}
}

struct py_audit_entry {
	struct py_audit_entry *next;
	void *function;
};

/* The allocators that tracemalloc has wrapped. Each is the context of its hooks in that domain. */
struct py_tracemalloc_saved {
	struct py_allocator memory, raw, object;
};

/* The rest is from 3.13. */

#define PY_PENDING_CALLS 300
#define PY_CALLS_TO_DO_BIT (1U << 2)
#define PY_THREAD_EVAL_BREAKER 24
/* The PyMutex for the thread lists is this many bytes before `interpreters.head`. */
#define PY_HEAD_MUTEX_DISTANCE 8

/* The start of struct _gil_runtime_state, in a build with a GIL. */
struct py_gil {
	unsigned long interval;
	struct py_thread *last_holder;
	int locked;
	unsigned long switch_number;
	pthread_cond_t condition;
	pthread_mutex_t mutex;
};

struct py_pending_calls {
	struct py_thread *handling_thread;
	u8 mutex;
	s32 count, limit, loop_limit;
	struct py_pending_call {
		int (*function)(void *context);
		void *context;
		int flags;
	} calls[PY_PENDING_CALLS];
	int first, next;
};

/* The start of PyInterpreterState. */
struct py_evaluation {
	u64 instrumentation_version;
	int recursion_limit;
	struct py_gil *gil;
	int owns_gil;
	struct py_pending_calls pending;
};
