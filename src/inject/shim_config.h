/* The shim's settings, made from the options of `trace` or `alloc`, and the way to preload it. */
#pragma once

#include <stdint.h>

#include "abi/shared_memory.h"
#include "abi/shim.h"
#include "process/target.h"

struct shim_options {
	const struct target *target;
	unsigned int counted, hooked; /* enum trace_kind */
	GPtrArray *only, *skip; /* patterns; may be NULL */
	uint64_t min_slice_ns; /* SHIM_NO_SLICES for none */
	uint64_t sample_bytes; /* for `alloc`, which uses the shim too */
	bool replaces_malloc; /* for `alloc` too */
	bool inject;
	bool probes;
	bool steps_are_printed; /* a consumer drains the steps beyond TRACE_STEPS_MAX */

	/* Set by shim_config_prepare(). */
	struct shim_settings settings;
	char *shim_path; /* NULL if no shim is needed */
	uint64_t origin_ns; /* the origin of the shim's clock, in CLOCK_MONOTONIC */
};

/* Fills in the rest of the options, and starts their clock. `options->target` is not looked at. */
bool shim_config_prepare(struct shim_options *options, bool needs_shim, GError **error);

/* The variables that make a command load the shim, as "NAME=VALUE". The caller frees them. */
char **shim_config_variables(const struct shim_options *options);

/* The settings for one process, with -L's threads; in its own pid namespace if `own_ids`. */
struct shim_settings shim_config_for(const struct shim_options *options, pid_t pid, bool own_ids);
