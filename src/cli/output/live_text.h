/* Text that is shown during capture. It waits for a slow reader, and capture does not. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Start with only the first three set, and end with live_text_finish(). */
struct live_text {
	int fd;
	void (*write_news)(void *context, FILE *file);
	void *context;

	/* Private. */
	char *text;
	size_t size, done;
};

/* Asks for news only once the last has gone out. Returns false if the reader has left, as head
 * does. */
bool live_text_step(struct live_text *live);

/* Writes all that is left, unless `cancel_fd` has input meanwhile. */
void live_text_finish(struct live_text *live, int cancel_fd);
