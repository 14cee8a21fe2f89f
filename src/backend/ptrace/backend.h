/*
 * A capture without BPF: stops each thread for its samples, with ptrace. It takes CPU time, dumps,
 * and the shim's allocations, of a launched command or of named processes.
 */
#pragma once

#include "backend/bpf/attach/probe_events.h"
#include "backend/driver.h"

/* Whether it can do what the options ask. If not, `reason` says what needs BPF. */
bool sampler_can(const struct capture_options *options, const char **reason);

/* What it lacks and costs. The caller frees it. */
char *sampler_describe(const struct capture_options *options);

/* As capture_new(). */
struct driver *sampler_new(const struct capture_options *options, struct recording *recording,
			   GError **error);

/* With `options->heap`. The callback comes on another thread, but only during a step. */
void sampler_listen(struct driver *driver, probe_callback *callback, void *context);
