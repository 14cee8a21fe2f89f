/* Attaches -e uprobe:... or -e usdt:... to each process of the target. */
#pragma once

#include "backend/backend.h"
#include "backend/bpf/load/loader.h"

struct event_uprobes;

/* Attaches to the processes that were named. Both pointers are borrowed. */
struct event_uprobes *event_uprobes_new(const struct backend_context *context,
					const struct bpf_loader *loader, GError **error);
void event_uprobes_free(struct event_uprobes *uprobes);

/*
 * Keeps a process's uprobe on the file that it has mapped now: call it often, for every process.
 * Returns why some of its events may be missed, unless that has been returned before.
 */
enum capture_loss event_uprobes_follow(struct event_uprobes *uprobes, struct process *process);

/* Reattaches the uprobes whose thread has exited (see uprobe.h). Returns how many. */
unsigned int event_uprobes_reattach(struct event_uprobes *uprobes, const struct bpf_loader *loader);
