/* What the host tells the shim, and how the shim answers. Both come from one build. */
#pragma once

#include "abi/types.h"

/* An interpreter that loads the shim as an extension calls a function that is named after the file.
 */
#define SHIM_FILE_NAME "transect_shim.so"
/* Holds the settings in hexadecimal, without the zeros at their end. */
#define SHIM_VARIABLE "TRANSECT_SHIM"
/* Called in a running process: the first with the settings; the second in each thread, if the
 * runtime's descriptor has `needs_hook_request`. */
#define SHIM_ATTACH "transect_shim_attach"
#define SHIM_NUDGE "transect_shim_nudge"
/* Called before those. It returns whether the process has an interpreter that has yet to start. */
#define SHIM_IS_EARLY "transect_shim_is_early"

/* A byte that is set once the loader has finished with the shim. */
#define SHIM_IS_LOADED "transect_shim_is_loaded"

/* The host probes this. */
#define SHIM_HEAP_EVENT "transect_heap_event"

#define SHIM_NAME_BYTES 32
#define SHIM_SECRET_BYTES 16
#define SHIM_TIDS_MAX 32
#define SHIM_THREAD_NAMES_MAX 256
#define SHIM_PATTERN_BYTES 4096
#define SHIM_NO_SLICES (~0ULL)

/* Nanoseconds from the start: of the CPU's counter, or without a scale of CLOCK_MONOTONIC. */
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
	u16 hooked; /* those, and any that are wanted only for static probes */
	char socket_name[SHIM_NAME_BYTES]; /* abstract */
	u8 secret[SHIM_SECRET_BYTES];
	struct shim_clock clock;
	u64 min_slice_ns;
	u64 sample_bytes; /* if not 0, it samples allocations and traces nothing */
	u32 host_pid;
	u32 seccomp_filters; /* so many are known to allow the shim's system calls */
	bool children;
	u8 tid_count; /* 0 for all threads */
	u32 tids[SHIM_TIDS_MAX];
	/* Strings, each starting with + for --only or - for --skip, up to an empty one. */
	char patterns[SHIM_PATTERN_BYTES];
	/* For injection. A thread that is not listed has the name of its process. */
	struct shim_thread_name thread_names[SHIM_THREAD_NAMES_MAX];
	char process_name[COMM_BYTES];
	u64 runtime_word; /* from the descriptor's `shim_word` */
};

/* A process sends this, with its segment's descriptor if it could make one, and hangs up. */
struct shim_hello {
	u8 secret[SHIM_SECRET_BYTES];
	u64 time_ns;
	u64 code; /* an address in the shim's code, which an exec is all but sure to move */
	s32 failure; /* an errno */
	u32 padding;
};
