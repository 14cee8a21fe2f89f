/* Commits a capture's .transect file as it grows, so that little is lost if transect is killed. */
#pragma once

#include "cli/output/outputs.h"
#include "session/worker.h"

struct live_recording;

/*
 * Uses the first .transect file among the outputs, and writes nothing yet. Returns NULL if there is
 * none, which the functions below accept. Both arguments are borrowed.
 */
struct live_recording *live_recording_new(struct outputs *outputs,
					  const struct recording *recording);

/*
 * The first call replaces the file. A failure is a warning: the file is then written at the end,
 * like any other. If `worker` is not NULL, it does the writing, and the call does nothing while it
 * is busy. If it is NULL, no worker may be using the file.
 */
void live_recording_commit(struct live_recording *live, struct worker *worker);

/* Makes the last commit, if there was a first; on success, adds the file to `written`. Frees. */
void live_recording_finish(struct live_recording *live);
