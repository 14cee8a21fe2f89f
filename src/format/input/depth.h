/* The limit on the depth of stacks that are read. */
#pragma once

#include "recording/recording.h"

#define DEPTH_MAX_FRAMES 65536

/* Sets the error for a stack that is deeper, and returns false. */
bool depth_refuse(GError **error);

/* Fails so if the recording has such a stack. Inlined frames count too. */
bool depth_check(const struct recording *recording, GError **error);
