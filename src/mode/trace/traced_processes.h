/* The processes that are being traced, by their shims or by USDT consumers, until each exits. */
#pragma once

#include "inject/shim_server.h"
#include "mode/trace/usdt_consumer.h"
#include "pipeline/pipeline.h"

struct traced_processes;

/* Both are borrowed. */
struct traced_processes *traced_processes_new(struct trace_context *trace_context,
					      struct pipeline *pipeline);
void traced_processes_free(struct traced_processes *traced);

/* Takes `connection->memory`. Returns it mapped, or NULL, having counted any loss. */
struct shared_memory *traced_processes_accept(struct traced_processes *traced,
					      const struct shim_connection *connection);

/* Takes `modules`. The pipeline's backend must have FEATURE_USDT. */
bool traced_processes_attach_usdt(struct traced_processes *traced, struct module_list *modules,
				  const struct usdt_plan *plan, GError **error);
/* Passes a probe event to its process's consumer. `stack` is an id in the recording. */
void traced_processes_take_probe(struct traced_processes *traced, const struct probe_record *record,
				 size_t size, uint32_t stack);

/*
 * Whether the process is traced, and has not called exec since. If it has, the calls that were in
 * progress count only up to now.
 */
bool traced_processes_has_same_image(struct traced_processes *traced, pid_t pid);
/* Whether the process's shim has connected and could not be accepted. It clears that flag. */
bool traced_processes_take_failure(struct traced_processes *traced, pid_t pid);

unsigned int traced_processes_count(const struct traced_processes *traced);
bool traced_processes_has_had_any(const struct traced_processes *traced);

/* Readable when a traced process has exited. */
int traced_processes_fd(const struct traced_processes *traced);

/* Reads all rings, and closes exited processes. Returns whether to call it again at once. */
bool traced_processes_take_events(struct traced_processes *traced);

void traced_processes_take_counts(struct traced_processes *traced);

/* Makes every shim stop, and reads the last events and counters of every process. */
void traced_processes_close_all(struct traced_processes *traced);
