/* What to capture. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "backend/event.h"

/* Receives something the user should know: a line, and perhaps a second with the remedy. */
typedef void notice_callback(const char *message);

/* What the time that threads spend off the CPU is wanted for. */
enum wait_use {
	WAITS_UNUSED,
	WAITS_AS_SAMPLES, /* in microseconds, as the timer's samples then are too */
	WAITS_IN_TIMELINE,
};

enum backend {
	BACKEND_ANY,
	BACKEND_BPF,
	BACKEND_PTRACE,
};

struct capture_options {
	enum backend backend;

	/* The target: processes, a cgroup, or with neither the whole machine. */
	const GArray *pids; /* of pid_t; may be NULL */
	const GArray *tids; /* only these threads of `pids`; may be NULL */
	bool held; /* the one process is a launched command that has yet to exec */
	bool children;
	const char *cgroup;
	const char *program; /* what a held command, or `executable`, will run; may be NULL */
	const char *executable; /* with an empty `pids`: whatever runs this file */

	const char *cgroup_map; /* pinned maps of ids to keep; may be NULL */
	const char *mount_namespace_map;
	int cpu; /* -1 for all */
	bool include_idle;

	const struct event *event; /* counted in place of the timer; may be NULL */
	uint64_t period_ns; /* of the timer; 0 for none */
	uint64_t slice_ns; /* 0 when no output needs time */
	uint64_t interval_ns; /* of a timeline */
	uint64_t min_wait_ns;
	enum wait_use waits;
	bool measure_cost;
	bool wakers;
	bool probe_events; /* no samples, but the events of what is attached through taps.h */
	bool heap; /* the same, for probe_events_attach_heap() */
	uint64_t sample_bytes; /* with `heap`; 0 for every allocation */
	bool dump; /* one stack for each thread, and no samples */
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
