/*
 * The trace mode: exact calls, lines, collections, objects and imports. The shim counts them inside
 * a process. A process without it is traced by its USDT probes, for which the BPF backend is
 * opened.
 */
#pragma once

#include "inject/shim_options.h"
#include "pipeline/pipeline.h"

/* `options` is borrowed. Running processes are being traced by the time that the mode is open. */
struct mode trace_mode_new(const struct shim_options *options, bool source_files);

/* A path to the shim in a process that was given a copy of its own, for the caller to free; or
 * NULL. */
char *trace_find_private_shim(pid_t pid);
