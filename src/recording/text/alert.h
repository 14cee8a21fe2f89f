/*
 * An alert is a note that says that a capture was aimed wrongly, or cannot see much of its target.
 * It is stored and merged like any note, and is marked in its text, so that readers of the view
 * `notes` can tell it too:
 *
 *     Warning: SENTENCES Try: COMMAND
 */
#pragma once

#include "recording/recording.h"

/* `command` may be NULL. */
void alert_add(struct recording *recording, const char *text, const char *command);

/* False for an ordinary note. Otherwise the caller frees `text`, and `command` unless NULL. */
bool alert_parse(const char *note, char **text, char **command);
