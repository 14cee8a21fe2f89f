/* Writing to what may block: a pipe, a terminal or a FIFO. A signal can end the wait. */
#pragma once

#include <stdio.h>

#include "base/file/safe_path.h"

/* Waits for a FIFO's reader until `cancel_fd` has input. Returns -1, with errno, on failure. */
int output_stream_open(const struct safe_path *resolved, int cancel_fd);

/*
 * Takes `fd`, which may be -1 or non-blocking. Once `cancel_fd` has input, a write that stays
 * blocked fails with ECANCELED. Returns NULL, with errno, on failure.
 */
FILE *output_stream_new(int fd, int cancel_fd);

/* Writes as much as `fd` takes without a wait. Returns how much that was, or -1. */
ssize_t output_stream_offer(int fd, const char *bytes, size_t size);

/* Makes a closed pipe or a limit on file size an error, not our death. Children inherit that. */
void output_stream_ignore_signals(void);
