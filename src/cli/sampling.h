/* Options of the commands that take stacks: the rate, user or kernel stacks, and BPF map sizes. */
#pragma once

#include "cli/options/target.h"
#include "cli/output/outputs.h"
#include "pipeline/pipeline.h"

#define SLICE_NS 50000000

#define SAMPLING_INIT                                                                              \
	{                                                                                          \
		.cpu = -1, .count_slots = 40960, .stack_slots = 16384                              \
	}

struct sampling {
	int64_t hertz;
	int64_t count;
	int64_t period_ns; /* from `hertz` or `count`; 0 without a timer */
	int64_t cpu;
	int64_t count_slots;
	int64_t stack_slots;
	int64_t buffer_kib;
	enum backend_kind backend;
	bool user_only;
	bool kernel_only;
	bool include_idle;
	bool source_lines;
	const char *cgroup_map;
	const char *mount_namespace_map;
};

/* Not every command has all three. */
extern const struct option_spec rate_options[], sampling_options[], backend_options[];

/* `hertz` is the default rate, or 0 for no timer. A launched command's default is higher. */
bool sampling_check(struct sampling *sampling, const struct target_arguments *target,
		    const struct outputs *outputs, int64_t hertz, GError **error);

/* Fills in everything but the target and the modes. */
struct pipeline_options sampling_pipeline_options(const struct sampling *sampling,
						  const struct outputs *outputs);
