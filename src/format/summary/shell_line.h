/* Shows a command for the reader to copy. */
#pragma once

#include "format/summary/screen.h"

/*
 * One that is too wide is continued with backslashes, so that it is still one command when pasted.
 * Its words must be plain or in single quotes.
 */
void shell_line_add(struct screen *screen, const char *command);
