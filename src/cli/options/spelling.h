/*
 * Suggests what was meant by a word that transect does not know: a typing error, or another
 * profiler's name for the same thing. Each function returns a remedy for the caller to free, or
 * NULL.
 */
#pragma once

#include <glib.h>

/* `arguments` starts with the unknown word, and `commands` ends with NULL. */
char *spelling_of_command(char *const *arguments, const char *const *commands);

/* `option` is as typed: "--rate=99", "-r". `names` are the command's long options, and a NULL. */
char *spelling_of_option(const char *option, const char *const *names);

/* For a value of --format. */
char *spelling_of_format(const char *name);

/* For a word where only a duration can stand. */
char *spelling_of_duration(const char *word);

/* If `word`, which is one of `arguments`, seems to start a command that lacks its "--". */
char *spelling_of_separator(char *const *arguments, const char *word);
