/* The system calls and resources that an injection needs. They are checked before it starts. */
#pragma once

#include <stdbool.h>

#include "abi/shim_needs.h"

struct injection_needs {
	const struct needed_call *calls;
	size_t call_count;
	u64 address_bytes; /* what RLIMIT_AS counts */
	u64 data_bytes; /* what RLIMIT_DATA and a memory cgroup count */
	unsigned int descriptors;
	bool prefers_main_thread;
	bool is_signal_safe; /* the called function may safely interrupt libc or an allocator */
};
