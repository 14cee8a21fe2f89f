/*
 * What an injected shim takes from a process: system calls and memory. Injection checks both
 * beforehand, against the process's seccomp filters and limits.
 */
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "abi/shared_memory.h"
#include "abi/types.h"

enum call_need {
	CALL_MUST_SUCCEED,
	CALL_MAY_FAIL, /* a filter may answer it with an error, but not with a signal */
};

/* Seccomp filters are evaluated on exactly these arguments. Pointers, fds and sizes are left 0. */
struct needed_call {
	const char *name;
	u32 number;
	enum call_need need;
	u64 arguments[6];
};

/* clang-format off */
#define NEEDED_CALL(name, need, ...) { #name, SYS_##name, need, { __VA_ARGS__ } }

#define READ_WRITE (PROT_READ | PROT_WRITE)

/*
 * The shim's own system calls, from transect_shim_attach() until it is unhooked, in forked children
 * too. A test compares this list with strace. A seccomp filter installed later has not been
 * checked, so after set-up the shim makes the first group of calls only if it finds no new filter.
 */
#define SHIM_CALLS \
	NEEDED_CALL(socket, CALL_MUST_SUCCEED, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC), \
	NEEDED_CALL(connect, CALL_MUST_SUCCEED), \
	NEEDED_CALL(sendmsg, CALL_MUST_SUCCEED, 0, 0, MSG_NOSIGNAL), \
	NEEDED_CALL(prlimit64, CALL_MAY_FAIL, 0, RLIMIT_AS), \
	NEEDED_CALL(prlimit64, CALL_MAY_FAIL, 0, RLIMIT_DATA), \
	NEEDED_CALL(prlimit64, CALL_MAY_FAIL, 0, RLIMIT_FSIZE), \
	NEEDED_CALL(memfd_create, CALL_MUST_SUCCEED, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING), \
	NEEDED_CALL(ftruncate, CALL_MUST_SUCCEED), \
	NEEDED_CALL(fcntl, CALL_MUST_SUCCEED, 0, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL), \
	NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, READ_WRITE, MAP_SHARED), \
	NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, READ_WRITE, MAP_SHARED | MAP_FIXED), \
	NEEDED_CALL(madvise, CALL_MUST_SUCCEED, 0, 0, MADV_WIPEONFORK), \
	NEEDED_CALL(madvise, CALL_MAY_FAIL, 0, 0, MADV_DONTDUMP), \
	\
	NEEDED_CALL(openat, CALL_MAY_FAIL, (u32)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC), \
	NEEDED_CALL(read, CALL_MAY_FAIL), \
	NEEDED_CALL(close, CALL_MUST_SUCCEED), \
	NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS), \
	NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED), \
	NEEDED_CALL(munmap, CALL_MUST_SUCCEED), \
	NEEDED_CALL(madvise, CALL_MAY_FAIL, 0, 0, MADV_DONTNEED), \
	NEEDED_CALL(mprotect, CALL_MUST_SUCCEED, 0, 0, READ_WRITE), \
	NEEDED_CALL(mprotect, CALL_MUST_SUCCEED, 0, 0, PROT_READ), \
	NEEDED_CALL(futex, CALL_MUST_SUCCEED, 0, FUTEX_WAIT_PRIVATE), \
	NEEDED_CALL(futex, CALL_MUST_SUCCEED, 0, FUTEX_WAKE_PRIVATE), \
	NEEDED_CALL(futex, CALL_MAY_FAIL, 0, FUTEX_WAKE_OP_PRIVATE), \
	NEEDED_CALL(futex, CALL_MAY_FAIL, 0, FUTEX_WAIT), \
	NEEDED_CALL(clock_gettime, CALL_MAY_FAIL, CLOCK_MONOTONIC) /* if the vDSO falls back */

/* The additional system calls of `trace`. */
#define SHIM_TRACE_CALLS NEEDED_CALL(gettid, CALL_MUST_SUCCEED)
/* clang-format on */

/*
 * The shim's tables may always grow to these sizes. Under RLIMIT_AS or RLIMIT_DATA, they grow
 * further only up to an eighth of what the process had left. What does not fit counts as a loss.
 */
#define SHIM_COUNTERS_BYTES (1UL << 20)
#define SHIM_HEAP_TABLE_BYTES (160UL << 10)

/* The shim's own variables, which stay mapped with its file. */
#define SHIM_STATIC_BYTES (512UL << 10)

/* What the shim needs beyond its file's size, against RLIMIT_DATA and against RLIMIT_AS. */
#define SHIM_TRACE_DATA_BYTES (SHIM_STATIC_BYTES + SHIM_COUNTERS_BYTES)
#define SHIM_TRACE_ADDRESS_BYTES (SHIM_TRACE_DATA_BYTES + sizeof(struct shared_memory))
#define SHIM_HEAP_DATA_BYTES (SHIM_STATIC_BYTES + SHIM_HEAP_TABLE_BYTES)
#define SHIM_HEAP_ADDRESS_BYTES SHIM_HEAP_DATA_BYTES
