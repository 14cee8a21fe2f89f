/* Writes a trace's calls, garbage collections and imports as Chrome trace events, at real times. */
#pragma once

#include <stdio.h>

#include "recording/recording.h"

void chrome_events_write(const struct recording *recording, FILE *file);
