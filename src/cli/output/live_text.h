/* Text for stdout during capture. It is buffered, so a slow reader does not block capture. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Set the first two fields, zero the rest, and end with live_text_finish(). */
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
