/*
 * What an injected shim takes from a process: system calls and memory. Injection checks both
 * beforehand, against the process's seccomp filters and limits.
 */
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "abi/segment.h"
#include "abi/types.h"

enum call_need {
	CALL_MUST_SUCCEED,
	CALL_MAY_FAIL, /* a filter may answer it with an error, but not with a signal */
};

/* Pointers, descriptors and sizes are left at 0. A filter is asked about these very arguments. */
struct needed_call {
	const char *name;
	u32 number;
	enum call_need need;
	u64 arguments[6];
};

#define NEEDED_CALL(name, need, ...)                                                               \
	{                                                                                          \
#name, SYS_##name, need,                                                           \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Those of the shim itself, from transect_shim_attach() until its hooks are off. */
#define SHIM_CALLS                                                                                 \
	NEEDED_CALL(socket, CALL_MUST_SUCCEED, AF_UNIX,                                            \
		    SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC),                                \
		NEEDED_CALL(connect, CALL_MUST_SUCCEED),                                           \
		NEEDED_CALL(sendmsg, CALL_MUST_SUCCEED, 0, 0, MSG_NOSIGNAL),                       \
		NEEDED_CALL(close, CALL_MUST_SUCCEED), NEEDED_CALL(prlimit64, CALL_MAY_FAIL),      \
		NEEDED_CALL(memfd_create, CALL_MUST_SUCCEED, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING),  \
		NEEDED_CALL(ftruncate, CALL_MUST_SUCCEED),                                         \
		NEEDED_CALL(fcntl, CALL_MUST_SUCCEED, 0, F_ADD_SEALS),                             \
		NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, READ_WRITE,                             \
			    MAP_SHARED | MAP_NORESERVE),                                           \
		NEEDED_CALL(madvise, CALL_MUST_SUCCEED, 0, 0, MADV_WIPEONFORK),                    \
		NEEDED_CALL(madvise, CALL_MAY_FAIL, 0, 0, MADV_DONTDUMP),                          \
		NEEDED_CALL(munmap, CALL_MUST_SUCCEED),                                            \
		NEEDED_CALL(mprotect, CALL_MUST_SUCCEED, 0, 0, READ_WRITE),                        \
		NEEDED_CALL(gettid, CALL_MUST_SUCCEED), NEEDED_CALL(futex, CALL_MUST_SUCCEED)

/* And those that only `trace` makes. */
#define SHIM_TRACE_CALLS NEEDED_CALL(prctl, CALL_MAY_FAIL, PR_GET_NAME)

/* The most that it maps while it works, beyond its file: in all, and what RLIMIT_DATA counts. */
#define SHIM_TRACE_ADDRESS_BYTES (sizeof(struct segment) + (1UL << 20))
#define SHIM_TRACE_DATA_BYTES (1UL << 20)
#define SHIM_HEAP_ADDRESS_BYTES (9UL << 20)
#define SHIM_HEAP_DATA_BYTES (9UL << 20)
