/* The life of a capturing command: start, capture until told to stop, write, and wait. */
#pragma once

#include "cli/outputs.h"
#include "cli/target.h"

/* Runs an opened target to its end and returns the exit status. Prints its own errors. */
int run_capture(struct target *target, const struct capture_options *options,
		struct outputs *outputs, const char *heading);
