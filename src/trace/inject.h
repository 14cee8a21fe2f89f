/* Loads the shim into a running process, and has it open a session. */
#pragma once

#include "inject/survey.h"
#include "trace/doorway.h"
#include "trace/options.h"

/* The file that is this very build of the shim, or NULL. */
const struct surveyed_file *inject_find_shim(const struct survey *survey);

/*
 * Waits a while for an interpreter that is still starting. The process's greeting is at the doorway
 * by the time this returns.
 */
bool inject_attach(const struct survey *survey, const struct trace_options *options,
		   struct doorway *doorway, GError **error);

/* For alloc: has the shim hook the files that were loaded since. */
void inject_attach_again(pid_t pid, const struct trace_options *options, struct doorway *doorway);

/* For Ruby: has one thread after another ask for the hooks, until the segment says that they are
 * on. */
void inject_nudge(pid_t pid, const struct segment *segment);

/* `code` is the failure in its greeting, or 0 if none came. */
void inject_explain_refusal(pid_t pid, int code, GError **error);
