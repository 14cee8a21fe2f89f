/* Errors, warnings and progress on stderr. A message is a line of cause, and then a remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define EXIT_USAGE 2

/* Makes g_message() print a warning. That is how code outside cli/ tells the user something. */
void message_init(void);

/* Prints the error, and returns the exit status that it calls for. */
int message_fail(const GError *error);
void message_warn(const char *message);

/* While `hold` is set, as when top has the screen, messages are buffered. */
void message_hold(bool hold);

/* These set `error`, and return false. The first calls for EXIT_USAGE, the second EXIT_FAILURE. */
bool usage_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool set_failure(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool message_is_terminal(void);

/* The width of the terminal that `fd` is, or 0. */
int message_columns_of(int fd);

/* The escape that starts or ends bold text, or "" where that is not wanted. */
const char *message_bold(bool on);

/* On a terminal, shows a line that the next one replaces. NULL clears it. */
void message_progress(const char *line);
