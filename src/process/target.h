/* Which processes to capture. With neither `pids` nor `cgroup`, it is the whole machine. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct target {
	const GArray *pids; /* of pid_t; may be NULL, and is empty with `executable` */
	const GArray *tids; /* only these threads of `pids`; may be NULL */
	const char *cgroup; /* may be NULL */
	const char *executable; /* every process that runs this file; may be NULL */
	const char *program; /* what a launched command or `executable` will run; may be NULL */
	bool awaits_exec; /* the one process is a launched command, forked but not yet run */
	bool children; /* descendants too */
};

/* The first process that was named or launched, or 0. */
static inline pid_t target_first_pid(const struct target *target)
{
	return target->pids && target->pids->len ? g_array_index(target->pids, pid_t, 0) : 0;
}
