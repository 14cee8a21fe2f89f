/* The .transect file of a capture, written as it goes, so that our death loses next to nothing. */
#pragma once

#include "cli/output/outputs.h"
#include "session/worker.h"

struct live_recording;

/*
 * For the first such file among the outputs. Returns NULL, which the others accept, if there is
 * none. Nothing is written yet.
 */
struct live_recording *live_recording_new(struct outputs *outputs,
					  const struct recording *recording);

/*
 * The first call replaces the file. A failure is a warning: the file is then written at the end,
 * like any other. With a `worker`, which may be NULL, that does the writing, and nothing is done
 * while it is busy. Without one, no worker may be using the file.
 */
void live_recording_commit(struct live_recording *live, struct worker *worker);

/* If it was begun, commits a last time, notes the file as written if it is, and frees. */
void live_recording_finish(struct live_recording *live);
