/* Reads a thread's seccomp filters with PTRACE_SECCOMP_GET_FILTER, and runs them in user space. */
#pragma once

#include <glib.h>
#include <linux/filter.h>
#include <stdint.h>
#include <sys/types.h>

/* From least to most severe. */
enum seccomp_verdict {
	VERDICT_ALLOWS,
	VERDICT_FAILS, /* the call returns an error */
	VERDICT_KILLS, /* or raises SIGSYS, or notifies a supervisor, which may do anything */
};

struct seccomp_filters {
	GPtrArray *programs; /* of GArray of struct sock_filter */
};

/*
 * The thread must be in a ptrace stop, and have a filter. Returns NULL, with errno set, on failure:
 * the kernel shows filters only to a tracer that has CAP_SYS_ADMIN and no filter of its own.
 */
struct seccomp_filters *seccomp_filters_read(pid_t tid);
void seccomp_filters_free(struct seccomp_filters *filters);

/* The most severe verdict of any of the filters on this system call, made from `pc`. */
enum seccomp_verdict seccomp_filters_run(const struct seccomp_filters *filters, uint64_t number,
					 const uint64_t arguments[6], uint64_t pc);
