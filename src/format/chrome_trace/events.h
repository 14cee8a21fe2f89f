/* A trace's calls, collections and imports as Chrome trace events, each at its real time. */
#pragma once

#include <stdio.h>

#include "recording/recording.h"

void trace_events_write(const struct recording *recording, FILE *file);
