/* The per-thread scheduler times that BPF keeps, and the records of off-CPU waits. */
#pragma once

#include "abi/sample.h"

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_IO,
	THREAD_INTERPRETER_LOCK,
	THREAD_SLEEPING,
	THREAD_STATES,
	THREAD_ENDED = THREAD_STATES,
};

/*
 * What the arguments of a thread's system call show that it waits for, as a set: the types of the
 * descriptors in a poll(), or a thread's end. An eventfd, by which runtimes wake a thread, has
 * none.
 */
enum awaited_types {
	AWAITS_SOCKET = 1 << 0,
	AWAITS_PIPE = 1 << 1,
	AWAITS_DEVICE = 1 << 2,
	AWAITS_THREAD = 1 << 3,
};

/*
 * glibc's pthread_join() leaves no frame with an exported symbol. It waits on a futex that is not
 * private: the `tid` of a struct pthread, whose first and third words point to itself.
 */
#define THREAD_TID_OFFSET 0x2d0
#define THREAD_HEAD_WORDS 3

static inline bool thread_head_is_at(const u64 head[THREAD_HEAD_WORDS], u64 address)
{
	return head[0] == address && head[2] == address;
}

/* A poll of more descriptors is not looked into. */
#define POLLED_DESCRIPTORS_MAX 3

/* One off-CPU interval: the thread is in `state` until it is woken, and then runnable. */
struct wait {
	u64 start_ns;
	u64 woken_ns; /* 0 until then */
	u64 stack; /* 0 if it has not been taken */
	u64 waker_stack; /* 0 if there is none */
	u32 waker_process; /* the pid that `waker_stack` belongs to; 0 if it is not followed */
	u32 waker_tid;
	char waker_comm[COMM_BYTES];
	u32 state;
	u32 awaited; /* enum awaited_types; found with the stack */
};

struct thread_times {
	u64 id; /* never reused */
	u64 start_ns; /* when it began to be followed */
	u64 since_ns; /* when `state` began */
	u64 state_ns[8]; /* totals up to `since_ns`, by thread_state; 8 for the verifier's mask */
	u64 short_ns; /* in waits that were too short to report */
	u64 switches; /* nvcsw + nivcsw at the last context switch */
	u64 cpu_ns; /* sum_exec_runtime at the last context switch */
	u64 read_bytes, write_bytes; /* rchar and wchar; the reader subtracts the bases */
	u64 read_base, write_base;
	struct wait wait; /* the latest */
	u32 pid, tid;
	char comm[COMM_BYTES];
	u8 state;
	u8 stacks_wanted; /* this many more waits are reported, however short */
	bool resumed; /* its wait has ended, but has not been reported yet */
	u8 padding[5];
};

/* The wait ended at the header's time. */
struct wait_record {
	struct record_header header;
	u64 thread; /* thread_times.id */
	u32 tid;
	u32 padding;
	char comm[COMM_BYTES];
	struct wait wait;
};

/* The part of glibc's struct pthread that contains start_routine in every version. */
#define THREAD_WINDOW_OFFSET 0x600
#define THREAD_WINDOW_WORDS 16

/* A new thread of a process. */
struct thread_record {
	struct record_header header;
	u64 thread;
	u64 tid;
	u64 window[THREAD_WINDOW_WORDS];
};

/* The task iterator writes this per thread, then a sample_record with KERNEL_FRAMES_MAX words. */
struct blocked_thread {
	u64 thread; /* 0 if its time is not followed */
	u64 switches;
	u64 thread_pointer;
	u64 futex;
	u32 state; /* enum thread_state; THREAD_INTERPRETER_LOCK is reported as THREAD_SLEEPING */
	u32 awaited; /* enum awaited_types; user space fills it in */
};

/*
 * A process's block I/O state is one word, so that it is updated and read atomically. The low bits
 * count bios in flight. The rest is the busy time, minus the current time while any are in flight.
 */
#define DISK_FLIGHT_BITS 20
#define DISK_FLIGHT_MASK ((1ULL << DISK_FLIGHT_BITS) - 1)
#define DISK_TIME_SHIFT 8

static inline u64 disk_time_word(u64 time_ns)
{
	return time_ns >> DISK_TIME_SHIFT << DISK_FLIGHT_BITS;
}
