/* The processes that are being traced, whether by their shims or by listeners, until each ends. */
#pragma once

#include "inject/shim_server.h"
#include "mode/trace/usdt_consumer.h"
#include "pipeline/pipeline.h"

struct traced_processes;

/* Both are borrowed. */
struct traced_processes *traced_processes_new(struct trace_context *trace_context,
					      struct pipeline *pipeline);
void traced_processes_free(struct traced_processes *traced);

/* Takes its memory. Returns the segment, or NULL, having counted the loss. */
struct shared_memory *traced_processes_admit(struct traced_processes *traced,
					     const struct shim_connection *connection);

/* Takes `modules`. The pipeline's backend must have FEATURE_USDT. */
bool traced_processes_attach_usdt(struct traced_processes *traced, struct module_list *modules,
				  const struct usdt_plan *plan, GError **error);
/* Hands an event of those probes to its process's consumer. `stack` is the recording's. */
void traced_processes_take_probe(struct traced_processes *traced, const struct probe_record *record,
				 size_t size, uint32_t stack);

/*
 * Whether it runs the same program as when it was admitted or first listened to. If not, the calls
 * that were under way count only up to now.
 */
bool traced_processes_has_same_image(struct traced_processes *traced, pid_t pid);
/* Whether that process's shim has greeted us but could not be admitted. It is told once. */
bool traced_processes_take_failure(struct traced_processes *traced, pid_t pid);

unsigned int traced_processes_count(const struct traced_processes *traced);
bool traced_processes_has_had_any(const struct traced_processes *traced);

/* Readable when one has exited. */
int traced_processes_fd(const struct traced_processes *traced);

/* Takes everyone's events, and the counts of those that have exited. Returns whether it should be
 * called again soon. */
bool traced_processes_take_events(struct traced_processes *traced);

void traced_processes_take_counts(struct traced_processes *traced);

/* Tells all to stop, and takes what they have. */
void traced_processes_close_all(struct traced_processes *traced);
