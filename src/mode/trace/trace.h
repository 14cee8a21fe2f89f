/* A trace: exact events of the target, into a recording. */
#pragma once

#include "backend/driver.h"
#include "inject/shim_options.h"
#include "recording/recording.h"

/* Running processes are being traced by the time this returns. Both arguments are borrowed. */
struct driver *tracer_new(const struct shim_options *options, struct recording *recording,
			  GError **error);

/* Where we can open the shim of a process that was given a copy of its own; or NULL. The caller
 * frees it. */
char *tracer_private_shim(pid_t pid);
