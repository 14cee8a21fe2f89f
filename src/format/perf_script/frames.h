/* How `perf script` spells a frame: "ADDRESS SYMBOL+OFFSET (MODULE)", less what -F left out. */
#pragma once

#include "recording/recording.h"

/* Whether the text starts with an address, after any blanks. */
bool perf_frames_has_address(const char *text);

/* `source_line` is what -F +srcline put under the frame, or NULL. */
uint32_t perf_frames_add(struct recording *recording, const char *text, const char *source_line);
