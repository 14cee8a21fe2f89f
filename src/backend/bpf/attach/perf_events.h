/* Attaches the sampling program to perf events (the timer or a counter), or to a tracepoint. */
#pragma once

#include "backend/bpf/attach/sideband.h"
#include "backend/bpf/load/loader.h"

struct perf_events;

/* Opens the events disabled, so that starting cannot fail. All arguments are borrowed. */
struct perf_events *perf_events_new(const struct backend_config *config, struct bpf_loader *loader,
				    struct sideband *sideband, GError **error);
void perf_events_free(struct perf_events *perf_events);

void perf_events_start(struct perf_events *perf_events);
void perf_events_stop(struct perf_events *perf_events);
void perf_events_set_period(struct perf_events *perf_events, uint64_t period_ns);
