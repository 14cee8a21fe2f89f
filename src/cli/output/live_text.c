#include "cli/output/live_text.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output/output_stream.h"

/* Writes as much as stdout accepts without blocking. Returns false if a write fails. */
static bool write_without_blocking(struct live_text *live)
{
	struct pollfd output = { .fd = STDOUT_FILENO, .events = POLLOUT };
	size_t done = live->done;

	while (done < live->size && poll(&output, 1, 0) > 0) {
		ssize_t written =
			write(output.fd, live->text + done, MIN(live->size - done, PIPE_BUF));

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		done += MAX(written, 0);
	}
	live->done = done;
	return true;
}

bool live_text_step(struct live_text *live)
{
	if (live->done == live->size) {
		g_clear_pointer(&live->text, free);
		live->size = live->done = 0;

		FILE *file = open_memstream(&live->text, &live->size);

		if (!file)
			return true;
		live->write_new(live->context, file);
		fclose(file);
	}
	return write_without_blocking(live);
}

void live_text_finish(struct live_text *live, int cancel_fd)
{
	FILE *file = output_stream_new(dup(STDOUT_FILENO), cancel_fd);

	if (file) {
		if (live->text)
			fwrite(live->text + live->done, 1, live->size - live->done, file);
		live->write_new(live->context, file);
		fclose(file);
	}
	g_clear_pointer(&live->text, free);
}
