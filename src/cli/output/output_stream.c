#include "cli/output/output_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_MS 50
/* A signal often arrives twice, which must not cancel a write to a reader that is only slow. */
#define CANCEL_GRACE_MS 1000

struct stream {
	int fd;
	int cancel_fd;
	int failure;
};

int output_stream_open(const struct safe_path *resolved, int cancel_fd)
{
	int fd;

	while ((fd = safe_path_open(resolved, O_WRONLY | O_NONBLOCK)) < 0 && errno == ENXIO) {
		if (poll(&(struct pollfd){ .fd = cancel_fd, .events = POLLIN }, 1, RETRY_MS) > 0) {
			errno = ECANCELED;
			break;
		}
	}
	return fd;
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size)
{
	struct stream *stream = cookie;
	struct pollfd fds[] = { { .fd = stream->fd, .events = POLLOUT },
				{ .fd = stream->cancel_fd, .events = POLLIN } };

	for (size_t done = 0; done < size && !stream->failure;) {
		if (poll(fds, 2, -1) > 0 && !fds[0].revents && poll(fds, 1, CANCEL_GRACE_MS) == 0) {
			stream->failure = ECANCELED;
			break;
		}

		/* A pipe that polls writable accepts PIPE_BUF bytes without blocking. */
		ssize_t written = write(stream->fd, bytes + done, MIN(size - done, PIPE_BUF));

		if (written >= 0)
			done += written;
		else if (errno != EAGAIN && errno != EINTR)
			stream->failure = errno;
	}
	errno = stream->failure;
	return stream->failure ? 0 : (ssize_t)size;
}

static int close_stream(void *cookie)
{
	g_autofree struct stream *stream = cookie;
	int status = close(stream->fd);

	errno = stream->failure ?: errno;
	return stream->failure ? -1 : status;
}

FILE *output_stream_new(int fd, int cancel_fd)
{
	struct stream stream = { fd, cancel_fd };
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return fdopen(fd, "w");
	return fopencookie(g_memdup2(&stream, sizeof(stream)), "w",
			   (cookie_io_functions_t){ .write = write_stream, .close = close_stream });
}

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

void output_stream_ignore_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}
