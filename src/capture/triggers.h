/* What sets off a sample: the timers, or the event that was asked for. */
#pragma once

#include "capture/losses.h"
#include "capture/probes.h"
#include "process/sideband.h"

struct triggers;

/* Gets them ready, so that starting cannot fail. All arguments are borrowed. */
struct triggers *triggers_new(const struct capture_options *options, struct probes *probes,
			      struct sideband *sideband, GError **error);
void triggers_free(struct triggers *triggers);

void triggers_start(struct triggers *triggers);
void triggers_stop(struct triggers *triggers);

/*
 * A probe in a file is attached for each process. If this one needed that and had not had it,
 * returns why some of its events may pass unseen.
 */
enum capture_loss triggers_follow(struct triggers *triggers, pid_t pid);

/* Detaches from processes that have exited. */
void triggers_sweep(struct triggers *triggers);
