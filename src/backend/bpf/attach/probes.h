/* The uprobes, USDT probes and watchpoints that `trace` and `alloc` attach to single processes. */
#pragma once

#include "backend/backend.h"
#include "backend/bpf/load/loader.h"

struct probes;

/* Their `state` is a struct probes. */
extern const struct probe_ops probes_ops;

/* `loader` is borrowed. */
struct probes *probes_new(struct bpf_loader *loader);
/* Detaches all. `probes` may be NULL. */
void probes_free(struct probes *probes);

/* Reattaches the uprobes whose thread has exited (see uprobe.h), and emits the losses. */
void probes_reattach(struct probes *probes, const struct event_sink *sink);
