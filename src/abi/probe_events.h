/* Events that a program reports by itself, on their way from a static probe or a watchpoint. */
#pragma once

#include "abi/sample.h"

#define PROBE_STRING_BYTES 512
#define PROBE_STRINGS_MAX 2
/* Of the memory just before a watched word, and of that to which the last word of it points. */
#define PROBE_NEAR_BYTES 72
#define PROBE_FAR_BYTES 1112

/* What to read at a static probe: so many strings, and then perhaps a number. */
union probe_cookie {
	struct {
		u32 pid;
		u8 role; /* the host's own */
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
	s64 number; /* of a watchpoint, the value written */
	char comm[COMM_BYTES];
	u32 tid;
	u8 role;
	bool is_unreadable;
	u16 padding;
	/* The strings, each with its NUL; or the memory. Cut to size. */
	char bytes[PROBE_NEAR_BYTES + PROBE_FAR_BYTES];
};
