/* The limit on stack depth in input files. */
#pragma once

#include "recording/recording.h"

#define DEPTH_MAX_FRAMES 65536

/* Sets the error for a stack that exceeds the limit, and returns false. */
bool depth_refuse(GError **error);

/* Fails with that error if any stack exceeds the limit. Inlined frames count too. */
bool depth_check(const struct recording *recording, GError **error);
