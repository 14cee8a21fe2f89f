/* A thread's seccomp filters, read by ptrace and run here as the kernel would run them. */
#pragma once

#include <glib.h>
#include <linux/filter.h>
#include <stdint.h>
#include <sys/types.h>

/* From least to most severe. */
enum seccomp_verdict {
	VERDICT_ALLOWS,
	VERDICT_FAILS, /* the call returns an error */
	VERDICT_KILLS, /* or raises SIGSYS, or is left to a supervisor, which may do anything */
};

struct seccomp_filters {
	GPtrArray *programs; /* of GArray of struct sock_filter */
};

/*
 * The thread must be stopped by ptrace, and have a filter. Returns NULL, with errno, on failure:
 * the kernel shows filters only to a tracer that has CAP_SYS_ADMIN and no filter of its own.
 */
struct seccomp_filters *seccomp_filters_read(pid_t tid);
void seccomp_filters_free(struct seccomp_filters *filters);

enum seccomp_verdict seccomp_filters_run(const struct seccomp_filters *filters, uint64_t number,
					 const uint64_t arguments[6], uint64_t pc);
