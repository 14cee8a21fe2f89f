/* Makes names from the target safe to print. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Appends `name`, with \xNN or \uNNNN in place of invalid UTF-8, of characters that control a
 * terminal or the direction of text, and of the ASCII characters in `reserved`. Doing so twice
 * changes nothing more.
 */
void escape_append(GString *text, const char *name, const char *reserved);

/* A quick test for names that are printable ASCII, and so need no escape. */
bool escape_is_plain(const char *name);
