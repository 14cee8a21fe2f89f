/* Writes to a pipe, terminal or FIFO without hanging on it: they are cancellable, or buffered. */
#pragma once

#include <stdio.h>

#include "base/file/safe_path.h"

/* Waits for a FIFO's reader until `cancel_fd` is readable. Returns -1, with errno, on failure. */
int output_stream_open(const struct safe_path *resolved, int cancel_fd);

/*
 * Takes ownership of `fd`, which may be -1 or non-blocking. Once `cancel_fd` is readable, a write
 * that stays blocked fails with ECANCELED. Returns NULL, with errno, on failure.
 */
FILE *output_stream_new(int fd, int cancel_fd);

/*
 * Text for stdout during capture. It is buffered, so a slow reader does not block capture. Set the
 * first two fields, zero the rest, and end with live_text_finish().
 */
struct live_text {
	void (*write_new)(void *context, FILE *file);
	void *context;

	/* Private. */
	char *text;
	size_t size, done;
};

/* Calls `write_new` only once the buffer is flushed. Returns false if the pipe was closed. */
bool live_text_step(struct live_text *live);

/* Writes what is left. It blocks, but gives up once `cancel_fd` is readable. */
void live_text_finish(struct live_text *live, int cancel_fd);

/* Ignores SIGPIPE and SIGXFSZ, so that the write fails instead. Children inherit that. */
void output_stream_ignore_signals(void);
