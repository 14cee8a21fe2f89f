/* Begins to trace a process: with the shim if that may be loaded, or else by its USDT probes. */
#pragma once

#include "mode/trace/traced_processes.h"

struct attacher {
	struct trace_context *trace_context;
	struct traced_processes *traced;
	struct shim_server *shim_server; /* NULL without a shim */
	struct pipeline *pipeline;
};

enum attach_result {
	ATTACH_DONE,
	ATTACH_ALREADY, /* it has the shim from a parent that we trace */
	ATTACH_NO_SHIM, /* a launched interpreter that has not loaded the shim */
	ATTACH_NOTHING, /* it has neither an interpreter nor probes; with `error` */
	ATTACH_FAILED, /* with `error` */
};

enum attach_result attach_running(struct attacher *attacher, pid_t pid, bool is_late,
				  GError **error);

/* For a held command: attaches to its program's transect/probes.h probes, if it has any. */
bool attach_command(struct attacher *attacher, GError **error);

/* Accepts the connections that wait at the shim server, and traces their processes. */
void attach_accept_shims(struct attacher *attacher);
