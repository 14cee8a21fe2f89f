/* Things that a sampler which stops threads could spoil. The argument picks one. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 20];

static void burn(long microseconds)
{
	for (clock_t end = clock() + microseconds; clock() < end;)
		for (volatile int turn = 0; turn < 50000; turn++)
			;
}

static int masked_work(void)
{
	int epoll = epoll_create1(0), interrupted = 0;
	struct epoll_event event;
	sigset_t all, usual;

	sigfillset(&all);
	for (int turn = 0; turn < 100; turn++) {
		sigprocmask(SIG_BLOCK, &all, &usual);
		burn(5000);
		interrupted += turn % 2 && epoll_pwait(epoll, &event, 1, 1, &usual) < 0;
		sigprocmask(SIG_SETMASK, &usual, NULL);
	}
	return interrupted;
}

static int long_reads(void)
{
	int fd = open("/dev/urandom", O_RDONLY), cut = 0;

	for (int turn = 0; turn < 60; turn++)
		cut += read(fd, buffer, sizeof(buffer)) != sizeof(buffer);
	return cut;
}

/* A child exits meanwhile, and its signal is ignored. */
static int blocked_write(void)
{
	int ends[2];

	if (pipe(ends) < 0)
		return -1;
	if (!fork()) {
		close(ends[1]);
		poll(&(struct pollfd){ ends[0] }, 1, 3000); /* until the writer has gone */
		while (read(ends[0], buffer, sizeof(buffer)) > 0)
			;
		_exit(0);
	}
	if (!fork()) {
		close(ends[1]);
		poll(&(struct pollfd){ ends[0], POLLIN }, 1, -1);
		_exit(usleep(100000));
	}
	return write(ends[1], buffer, sizeof(buffer)) != sizeof(buffer);
}

int main(int count, char **arguments)
{
	if (strcmp(arguments[1], "fexecve") == 0)
		return fexecve(open(arguments[2], O_RDONLY | O_CLOEXEC), arguments + 2, environ);
	printf("%d\n", strcmp(arguments[1], "masked") == 0  ? masked_work()
		       : strcmp(arguments[1], "reads") == 0 ? long_reads()
							    : blocked_write());
}
