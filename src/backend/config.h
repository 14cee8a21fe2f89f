/* What a backend is asked to capture. */
#pragma once

#include "process/event_spec.h"
#include "process/target.h"

/* What modes can ask for. With BPF, each stands for some programs and maps: see load/loader.c. */
enum backend_feature {
	FEATURE_TIMER = 1 << 0, /* a sample every `period_ns` of CPU time */
	FEATURE_EVENT = 1 << 1, /* a sample at `event` */
	FEATURE_WAITS = 1 << 2, /* each thread's times, and its waits with their stacks */
	FEATURE_WAKERS = 1 << 3, /* with those, the stack that ended each wait */
	FEATURE_TIMELINE = 1 << 4, /* with those, block I/O, memory and threads' start routines */
	FEATURE_DUMP = 1 << 5, /* every thread's stack, and who holds the interpreter's lock */
	FEATURE_USDT = 1 << 6, /* USDT probes and watchpoints that the mode attaches */
	FEATURE_HEAP = 1 << 7, /* allocations and frees */
};

enum backend_kind {
	BACKEND_ANY,
	BACKEND_BPF,
	BACKEND_PTRACE,
};

struct backend_config {
	/* From the command line. */
	enum backend_kind kind;
	struct target target;
	const char *cgroup_map, *mount_namespace_map; /* pinned maps of ids to keep; may be NULL */
	int cpu; /* -1 for all */
	bool include_idle;
	bool user_stacks, kernel_stacks;
	bool addresses; /* stacks differ by address, not only by function */
	bool measure_cost;
	uint64_t slice_ns; /* the resolution of samples' times; 0 if no output needs them */
	uint32_t count_slots, stack_slots;
	uint32_t ring_bytes; /* a power of two, and a page at least */

	/* From the modes. */
	unsigned int features; /* enum backend_feature */
	uint64_t period_ns;
	bool weighs_in_microseconds; /* the timer's samples, which otherwise weigh 1 */
	const struct event *event;
	uint64_t min_wait_ns; /* shorter waits are only counted */
	uint64_t sample_bytes; /* the mean distance between sampled allocations; 0 for all */
};
