/* The options of `trace` and `alloc` from which the shim's settings are made. */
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

/* The options for these kinds, each after `prefix` in place of its dashes. The caller frees it. */
char *trace_name_kinds(unsigned int kinds, const char *prefix, const char *separator);
