/*
 * The trace mode: exact calls, lines, garbage collections, objects and imports. The shim counts
 * them inside a process. A process without the shim is traced by its USDT probes, through BPF.
 */
#pragma once

#include "inject/shim_config.h"
#include "pipeline/pipeline.h"

/* `options` is borrowed. Opening the mode attaches to the running processes. */
struct mode trace_mode_new(const struct shim_options *options, bool source_files);

/* A path to the process's own copy of the shim (a memfd), or NULL. The caller frees it. */
char *trace_find_private_shim(pid_t pid);
