/* What to capture. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Receives something the user should know: a line, and perhaps a second with the remedy. */
typedef void notice_callback(const char *message);

struct capture_options {
	/* The target: processes, a cgroup, or with neither the whole machine. */
	const GArray *pids; /* of pid_t; may be NULL */
	const GArray *tids; /* only these threads of `pids`; may be NULL */
	bool held; /* the one process is a launched command that has yet to exec */
	bool children;
	const char *cgroup;

	const char *cgroup_map; /* pinned maps of ids to keep; may be NULL */
	const char *mount_namespace_map;
	int cpu; /* -1 for all */
	bool include_idle;

	uint64_t period_ns;
	uint64_t slice_ns; /* 0 when no output needs time */
	bool user_stacks;
	bool kernel_stacks;
	bool addresses;
	bool source_lines; /* of native code, with inlined functions; needs `addresses` */
	bool source_files;

	uint32_t count_slots;
	uint32_t stack_slots;
	uint32_t ring_bytes; /* a power of two, and a page at least */

	notice_callback *notice;
};
