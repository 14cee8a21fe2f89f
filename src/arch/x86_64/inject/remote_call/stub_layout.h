/* The data layout that stub_code.S shares with the C code that installs and drives it. */
#pragma once

/* The stack for remote calls. The thread's vector registers are saved at its top. */
#define STUB_STACK_BYTES 0x40000
#define STUB_VECTORS_BYTES 0x4000
#define STUB_VECTORS_OFFSET (STUB_STACK_BYTES - STUB_VECTORS_BYTES)

/* Word indexes in struct stub_data, which precedes the stub's code. */
#define STUB_WORD_MASK 3
#define STUB_WORD_RIP 4
#define STUB_WORD_RSP 5
#define STUB_WORD_RAX 6
#define STUB_WORD_RBX 7
#define STUB_WORD_RCX 8
#define STUB_WORD_RDX 9
#define STUB_WORD_RSI 10
#define STUB_WORD_RDI 11
#define STUB_WORD_R8 12
#define STUB_WORD_R9 13
#define STUB_WORD_R10 14
#define STUB_WORD_R11 15
#define STUB_WORD_ENDS_BY_HANDLER 16
#define STUB_WORD_ZERO_TIMEOUT 17
#define STUB_DATA_WORDS 19

/* Word indexes in struct stub_frame, after the saved registers. */
#define STUB_FRAME_FUNCTION 6
#define STUB_FRAME_FIRST 7
#define STUB_FRAME_SECOND 8
#define STUB_FRAME_LOCKS 9
#define STUB_FRAME_LOCKS_END 10
#define STUB_FRAME_TRY_LOCK 11
#define STUB_FRAME_UNLOCK 12
#define STUB_FRAME_RESULT 13
#define STUB_FRAME_DLERROR_ADDRESS 14
#define STUB_FRAME_DLERROR_STATE 15

/* sizeof(pthread_mutex_t) */
#define STUB_MUTEX_BYTES 40

#ifndef __ASSEMBLER__
#include <time.h>

#include "abi/types.h"

struct stub_data {
	u64 magic;
	u64 user; /* the thread's id in its own PID namespace */
	u64 stack; /* the remote stack's address, or 0 */
	/* The signal mask and registers with which the thread resumes. */
	u64 mask, rip, rsp, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11;
	u64 ends_by_handler; /* the restarted system call fails with EINTR if a handler runs */
	struct timespec zero_timeout;
};

_Static_assert(sizeof(struct stub_data) == STUB_DATA_WORDS * sizeof(u64) &&
		       offsetof(struct stub_data, mask) == STUB_WORD_MASK * sizeof(u64),
	       "stub_data and STUB_WORD_ differ");
#endif
