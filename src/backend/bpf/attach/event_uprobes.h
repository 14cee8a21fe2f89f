/* An event that lies in a file, a function or a static probe, and so is attached to each process.
 */
#pragma once

#include "backend/bpf/maps/loader.h"
#include "process/image.h"
#include "recording/losses.h"

struct event_uprobes;

/* Attaches `options->event` to the processes that are named. All arguments are borrowed. */
struct event_uprobes *event_uprobes_new(const struct capture_options *options,
					const struct bpf_loader *loader, GError **error);
void event_uprobes_free(struct event_uprobes *perf_events);

/*
 * Keeps a process's probe on the file that it has mapped: call it often, for every image. Returns
 * why some of its events may pass unseen, if that is news.
 */
enum capture_loss event_uprobes_follow(struct event_uprobes *perf_events,
				       const struct image *image);

/* Returns how many processes' probes had ended with a thread. */
unsigned int event_uprobes_renew(struct event_uprobes *perf_events,
				 const struct bpf_loader *loader);

/* Detaches from processes that have not been followed since the last sweep. */
void event_uprobes_sweep(struct event_uprobes *perf_events);
