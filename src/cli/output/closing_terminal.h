/* The closing lines as a terminal gets them, wrapped to the width of a summary. */
#pragma once

#include "cli/output/outputs.h"

/* `name` is that of the file that the recording was read from, or NULL after a capture. */
void closing_terminal_append(GString *text, const struct outputs *outputs,
			     const struct recording *recording, const char *name);
