/*
 * A backend is a source of raw events: BPF, ptrace, or a file that is replayed. It reports fork,
 * exec, mmap and exit to the process table, and emits all else (events.h) to a sink. It neither
 * symbolizes nor writes to the recording, with which it shares only the loss codes.
 *
 * The sink and the table's observers are called only during one of these functions, and never by
 * two threads at once.
 */
#pragma once

#include "abi/sampler.h"
#include "backend/config.h"
#include "backend/events.h"
#include "base/poll.h"
#include "process/table.h"

/* What a backend is opened with. All is borrowed. */
struct backend_context {
	const struct backend_config *config;
	struct process_table *processes;
	struct event_sink sink;
	/* Called with the sink's context if BPF fails, before ptrace stops any thread. */
	void (*on_fallback)(void *context);
};

/* Sums since the start. */
struct backend_totals {
	u64 taken; /* the weight of all samples, whether or not they arrive */
	u64 counted_in_kernel; /* the part of `taken` that cost only a counter update in BPF */
	u64 waits_dropped, waits_dropped_ns;
	u64 measured_ns; /* time in BPF programs; only with `measure_cost` */
	u64 cost_ns; /* `measured_ns`, plus an estimate for the interrupts */
	struct weight_bucket weights[WEIGHT_BUCKETS]; /* the histogram of an event's argument */
};

struct heap_site {
	uint64_t offset; /* in the file */
	enum heap_role role;
};

/* Says whether a thread's stack is wanted. */
typedef bool thread_filter(void *context, pid_t tid);
thread_filter thread_filter_all;

/*
 * Uprobes, USDT probes and watchpoints, each for one process. `fd` is the file to probe, and stays
 * the caller's. The attach functions return false, with errno, on failure.
 */
struct probe_ops {
	bool (*attach_usdt)(void *state, int fd, const char *provider, const char *name,
			    union probe_cookie cookie);
	/* Fails with EKEYREJECTED if a uretprobe would crash the process. */
	bool (*attach_heap)(void *state, pid_t pid, int fd, const struct heap_site *sites,
			    size_t count);
	/* On writes to a 32-bit word, by the process's present and future threads. */
	bool (*attach_watchpoint)(void *state, pid_t pid, uint64_t address);
	void (*detach)(void *state, pid_t pid);
	/* Deletes a block from the BPF map of sampled blocks, whose frees are reported. */
	void (*forget_block)(void *state, pid_t pid, uint64_t address);
};

struct backend_probes {
	const struct probe_ops *ops;
	void *state;
};

/* Each function takes the backend's `state`. */
struct backend_ops {
	/* Emits RECORD_START. It cannot fail: whatever can is done when the backend is opened. */
	void (*start)(void *state);
	/* Waits for `set`, or for events of its own. */
	void (*wait)(void *state, struct poll_set *set);
	/*
	 * Emits the samples that have only been counted so far, and sweeps the process table.
	 * Returns false if it has put that off, which `may_postpone` allows.
	 */
	bool (*collect)(void *state, bool may_postpone);
	/* Emits RECORD_STOP, and all that is left. */
	void (*stop)(void *state);
	void (*free)(void *state);
	/* How many of its processes are still running. */
	unsigned int (*count_running)(void *state);

	/* The rest may be NULL in a backend that has no such work: see BACKEND_CALL(). */

	/* Brings the process table up to date. */
	void (*update)(void *state);
	/* Emits the events so far. It returns even if they come faster than they can be taken. */
	void (*drain)(void *state);
	void (*read_totals)(void *state, struct backend_totals *totals);
	/* From now on takes one sample in `divisor`, with `divisor` times the weight. */
	void (*set_rate_divisor)(void *state, unsigned int divisor);
	/* Makes the BPF programs send this script function and stack again when next seen. */
	void (*resend)(void *state, u64 code, u64 stack);
	void (*resend_all_stacks)(void *state);
	/* Emits a thread_snapshot for each thread, and a second one if its stack comes later. */
	void (*list_threads)(void *state, thread_filter *wants_stack, void *context);
	/* With FEATURE_WAITS. A thread that has ended is reported once. */
	void (*read_threads)(void *state, enum threads_read occasion);
	void (*set_min_wait)(void *state, u64 min_wait_ns);
	/* The present, on the clock of the events. CLOCK_MONOTONIC by default. */
	u64 (*now_ns)(void *state);
	bool has_kernel_stacks;
	bool is_replay; /* the ids in its events are not those of running processes */
};

struct backend {
	const struct backend_ops *ops; /* NULL if opening it failed */
	void *state;
	struct backend_probes
		probes; /* with FEATURE_USDT or FEATURE_HEAP; zero if it has no uprobes */
};

/* Calls a function of `ops` that returns nothing, if the backend has it. */
#define BACKEND_CALL(backend, function, ...)                                                       \
	do {                                                                                       \
		if ((backend).ops->function)                                                       \
			(backend).ops->function((backend).state, ##__VA_ARGS__);                   \
	} while (0)

typedef struct backend backend_opener(const struct backend_context *context, GError **error);

/* A backend without features, for a mode that gets its events elsewhere. It only finds exits. */
backend_opener backend_open_idle;
