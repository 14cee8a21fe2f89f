/* Probe events: the records that USDT probes and hardware watchpoints send to user space. */
#pragma once

#include "abi/sample.h"

#define PROBE_STRING_BYTES 512
#define PROBE_STRINGS_MAX 2
/*
 * A watchpoint copies the bytes just before its word (NEAR), and what their last word points to
 * (FAR). Both sizes are the most that any runtime's read_collections() needs.
 */
#define PROBE_NEAR_BYTES 72
#define PROBE_FAR_BYTES 1112

/* The BPF cookie of a USDT probe. Its arguments are `strings` strings, then perhaps a number. */
union probe_cookie {
	struct {
		u32 pid;
		u8 role; /* enum probe_role, which BPF only passes on */
		u8 strings;
		bool has_number;
		bool takes_stack;
	};
	u64 word;
};

#define PROBE_WATCHPOINT 255

struct probe_record {
	struct record_header header;
	u64 stack; /* its id, or 0 */
	s64 number; /* for a watchpoint, the value written */
	char comm[COMM_BYTES];
	u32 tid;
	u8 role;
	bool is_unreadable;
	u16 padding;
	/* The NUL-terminated strings, or a watchpoint's memory. Only the used part is sent. */
	char bytes[PROBE_NEAR_BYTES + PROBE_FAR_BYTES];
};
