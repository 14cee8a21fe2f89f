/* Builds the command lines that messages suggest, from the one that the user typed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "recording/text/shell_words.h"

/*
 * "sudo transect", with `words` after it as they are, and then `arguments` quoted, up to
 * `end` or a NULL. The sudo is there if the user typed it, or if `needs_root` and we are not root.
 * `words`, `arguments` and `end` may be NULL. The caller frees the result.
 */
char *retype_command(bool needs_root, const char *words, char *const *arguments, char *const *end);
