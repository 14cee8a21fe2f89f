/* Makes names from the target safe to print. */
#pragma once

#include <glib.h>

/*
 * Appends `name`, with \xNN or \uNNNN in place of invalid UTF-8, of characters that control a
 * terminal or the direction of text, and of the ASCII characters in `reserved`.
 */
void escape_append(GString *text, const char *name, const char *reserved);
