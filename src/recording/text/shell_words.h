/* Command lines as a shell reads them, for the commands that outputs suggest. */
#pragma once

#include <glib.h>

/* Appends a space unless `line` is empty, and the word, in single quotes where it needs them. */
void shell_words_append(GString *line, const char *word);

/*
 * The same words, quoted by shell_words_append(), so that text from a file cannot be more than one
 * command. NULL if `line` is NULL, empty or not well formed, or has an escaped character that would
 * not paste as it was. The caller frees the result.
 */
char *shell_words_requote(const char *line);
