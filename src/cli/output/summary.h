/* The closing summary on stderr: samples taken, losses, and the files written. */
#pragma once

#include "recording/recording.h"

/* `written` holds paths. */
void summary_print(const struct recording *recording, const GPtrArray *written);

/* The same in two parts, for a profile that was read from a file. `name` is safe to print. */
void summary_print_input(const struct recording *recording, const char *name);
void summary_print_written(const GPtrArray *written);
