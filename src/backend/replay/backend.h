/*
 * The replay backend: reports what is in an event log, and needs no privilege. It lets tests run
 * the process table, the symbolizer and the modes on events that they have saved or made up. It is
 * not part of the program.
 *
 * Each collect() plays the log up to its next sweep, and stop() plays the rest. The mapped files
 * must still exist. Kernel frames are left out, since their names would need the same kernel and
 * root.
 */
#pragma once

#include "backend/backend.h"

/* Its count_running() is 1 until only the stop is left. Fails unless the log is whole. */
struct backend replay_backend_open(const struct backend_context *context, const char *path,
				   GError **error);
