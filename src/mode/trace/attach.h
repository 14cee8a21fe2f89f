/* Begins to trace a process: by the shim where that may be loaded, and else by what it offers. */
#pragma once

#include "mode/trace/traced_processes.h"

struct attacher {
	struct trace_context *trace_context;
	struct traced_processes *traced;
	struct shim_server *shim_server; /* NULL without a shim */
	struct pipeline *pipeline;
};

enum attach_result {
	ATTACH_JOINED,
	ATTACH_ALREADY, /* it has the shim from a parent that we trace */
	ATTACH_BARE, /* a launched interpreter that has not loaded it */
	ATTACH_NOTHING, /* it has neither an interpreter nor probes; with `error` */
	ATTACH_FAILED, /* with `error` */
};

enum attach_result attach_running(struct attacher *attacher, pid_t pid, bool is_late,
				  GError **error);

/* Listens to a held command if its program has our probes. Its shims come by themselves. */
bool attach_command(struct attacher *attacher, GError **error);

/* Admits the shims that have arrived. */
void attach_accept_shims(struct attacher *attacher);
