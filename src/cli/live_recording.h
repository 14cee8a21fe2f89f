/* The .transect file of a capture, written as it goes, so that our death loses next to nothing. */
#pragma once

#include "cli/outputs.h"

struct live_recording;

/*
 * Starts the first such file among the outputs, with a recording that has no samples yet. Returns
 * NULL, which the others accept, if there is none. A failure is a warning: the file is then written
 * at the end, like any other.
 */
struct live_recording *live_recording_start(struct outputs *outputs,
					    const struct recording *recording);

void live_recording_commit(struct live_recording *live);

/* Commits a last time, notes the file as written if it is, and frees. */
void live_recording_finish(struct live_recording *live);
