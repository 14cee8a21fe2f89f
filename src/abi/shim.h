/* The settings that transect gives the shim, and the shim's hello. Both come from one build. */
#pragma once

#include "abi/types.h"

/* An interpreter that loads the shim as an extension derives its init function from this name. */
#define SHIM_FILE_NAME "transect_shim.so"
/* The environment variable that holds shim_settings in hexadecimal, without trailing zeros. */
#define SHIM_VARIABLE "TRANSECT_SHIM"
/*
 * Entry points for remote calls in a running process. SHIM_ATTACH takes the settings.
 * SHIM_REQUEST_HOOKS is then called in each thread, if the runtime's descriptor has
 * `needs_hook_request`.
 */
#define SHIM_ATTACH "transect_shim_attach"
#define SHIM_REQUEST_HOOKS "transect_shim_request_hooks"
/* Called before those two. Returns whether the process's interpreter has yet to start. */
#define SHIM_IS_EARLY "transect_shim_is_early"

/* A byte that is set once the dynamic loader has finished loading the shim. */
#define SHIM_IS_LOADED "transect_shim_is_loaded"

/* The function in the shim on which transect sets a uprobe to receive heap events. */
#define SHIM_HEAP_EVENT "transect_heap_event"

#define SHIM_NAME_BYTES 32
#define SHIM_SECRET_BYTES 16
#define SHIM_TIDS_MAX 32
#define SHIM_THREAD_NAMES_MAX 256
#define SHIM_PATTERN_BYTES 4096
#define SHIM_NO_SLICES (~0ULL)

/* Converts the CPU's counter to ns since `origin`. With `scale` 0, CLOCK_MONOTONIC is used. */
struct shim_clock {
	u64 origin;
	u64 scale; /* nanoseconds in 2^32 ticks */
};

struct shim_thread_name {
	u32 tid; /* 0 ends the list */
	char name[COMM_BYTES];
};

struct shim_settings {
	u32 size; /* of this struct */
	u16 counted; /* enum trace_kind */
	u16 hooked; /* `counted`, plus the kinds that are hooked only to fire USDT probes */
	char socket_name[SHIM_NAME_BYTES]; /* in the abstract namespace */
	u8 secret[SHIM_SECRET_BYTES];
	struct shim_clock clock;
	u64 min_slice_ns;
	u64 sample_bytes; /* if not 0, the shim samples allocations and traces nothing */
	u32 server_pid;
	u32 seccomp_filters; /* this many filters are known to allow the shim's system calls */
	bool children;
	u8 tid_count; /* 0 for all threads */
	u32 tids[SHIM_TIDS_MAX];
	/* NUL-terminated strings, prefixed with + for --only or - for --skip. An empty one ends. */
	char patterns[SHIM_PATTERN_BYTES];
	/* For injection. A thread that is not listed has the name of its process. */
	struct shim_thread_name thread_names[SHIM_THREAD_NAMES_MAX];
	char process_name[COMM_BYTES];
	u64 runtime_word; /* from the descriptor's `shim_word` */
};

/* Sent to the shim server, with the shared memory's fd if there is one, before disconnecting. */
struct shim_hello {
	u8 secret[SHIM_SECRET_BYTES];
	u64 time_ns;
	u64 code; /* an address in the shim's code: a change almost surely means an exec */
	s32 failure; /* an errno */
	u32 padding;
};
