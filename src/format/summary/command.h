/* Commands that a summary suggests, for the reader to copy. */
#pragma once

#include "format/summary/screen.h"

/*
 * "sudo transect ARGUMENTS -p 185 30", for the recording's target. Where that is unknown or long,
 * "..." stands for it. `arguments` must be quoted already. The caller frees the result.
 */
char *command_for_target(const struct recording *recording, const char *arguments);

/*
 * Writes the whole command, or nothing if there is no room. One that is too wide is continued with
 * backslashes, so that it is still one command when pasted. Its words must be plain or in single
 * quotes.
 */
void command_write(struct screen *screen, const char *command);

/* The lines that command_write() needs. */
int command_count_lines(const char *command);
