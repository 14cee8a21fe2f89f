#include "cli/output/live_text.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output/output_stream.h"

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

	ssize_t written =
		output_stream_try_write(live->fd, live->text + live->done, live->size - live->done);

	live->done += MAX(written, 0);
	return written >= 0;
}

void live_text_finish(struct live_text *live, int cancel_fd)
{
	FILE *file = output_stream_new(dup(live->fd), cancel_fd);

	if (file) {
		if (live->text)
			fwrite(live->text + live->done, 1, live->size - live->done, file);
		live->write_new(live->context, file);
		fclose(file);
	}
	g_clear_pointer(&live->text, free);
}
