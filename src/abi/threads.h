/* What the kernel keeps of each followed thread's time, and tells of its waits. */
#pragma once

#include "abi/sample.h"

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_IO,
	THREAD_LOCK,
	THREAD_SLEEPING,
	THREAD_STATES,
	THREAD_ENDED = THREAD_STATES,
};

/* A spell off the CPU: in `state` until it was woken, and then runnable. */
struct wait {
	u64 start_ns;
	u64 woken_ns; /* 0 until then */
	u64 stack; /* 0 if it has not been taken */
	u64 waker_stack; /* 0 if there is none */
	u32 waker_process; /* whose stack ids that is among; 0 for a process that is not followed */
	u32 waker_tid;
	char waker_comm[COMM_BYTES];
	u32 state;
	u32 padding;
};

struct thread_times {
	u64 id; /* never reused */
	u64 start_ns; /* when it began to be followed */
	u64 since_ns; /* when `state` began */
	u64 state_ns[8]; /* before that; by enum thread_state, rounded up for the verifier */
	u64 short_ns; /* in waits that were too short to be told of */
	u64 switches; /* the kernel's own count, as of the last */
	u64 cpu_ns; /* its CPU clock, as of the same */
	u64 read_bytes, write_bytes; /* rchar and wchar, less these */
	u64 read_base, write_base;
	struct wait wait; /* the latest */
	u32 pid, tid;
	char comm[COMM_BYTES];
	u8 state;
	u8 stacks_wanted; /* so many more waits are told of, however short */
	bool resumed; /* its wait has ended, and is yet to be told of */
	u8 padding[5];
};

/* The wait ended at the header's time. */
struct wait_record {
	struct record_header header;
	u64 thread; /* its id */
	u32 tid;
	u32 padding;
	char comm[COMM_BYTES];
	struct wait wait;
};

/* The part of glibc's thread descriptor in which every version has the start routine. */
#define THREAD_WINDOW_OFFSET 0x600
#define THREAD_WINDOW_WORDS 16

/* A new thread of a process. */
struct thread_record {
	struct record_header header;
	u64 thread;
	u64 tid;
	u64 window[THREAD_WINDOW_WORDS];
};

/* For each thread, the iterator gives this and a sample_record with KERNEL_FRAMES_MAX words. */
struct blocked_thread {
	u64 thread; /* 0 if its time is not followed */
	u64 switches;
	u64 thread_pointer;
	u64 futex;
	u32 state; /* THREAD_LOCK is not told apart */
	u32 padding;
};

/*
 * A process's block I/O is one word, so that it changes and is read at once: the requests in flight
 * in the low bits, and above them the busy time, less the present time while any are.
 */
#define DISK_FLIGHT_BITS 20
#define DISK_FLIGHT_MASK ((1ULL << DISK_FLIGHT_BITS) - 1)
#define DISK_TIME_SHIFT 8

static inline u64 disk_time_word(u64 time_ns)
{
	return time_ns >> DISK_TIME_SHIFT << DISK_FLIGHT_BITS;
}
