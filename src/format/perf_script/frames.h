/* Parses a frame of `perf script`: "ADDRESS SYMBOL+OFFSET (MODULE)", less what -F omitted. */
#pragma once

#include "recording/recording.h"

/* Whether the text starts with an address, after any blanks. */
bool perf_frames_has_address(const char *text);

/* Adds the frame and returns its id. `source_line` is the line that -F +srcline adds, or NULL. */
uint32_t perf_frames_add(struct recording *recording, const char *text, const char *source_line);
