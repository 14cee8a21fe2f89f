/* The closing summary on stderr: what was taken, what was lost, and where it went. */
#pragma once

#include "recording/recording.h"

/* `written` holds paths. */
void summary_print(const struct recording *recording, const GPtrArray *written);
