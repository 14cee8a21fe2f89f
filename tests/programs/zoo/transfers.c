/* Makes long writes to a pipe and reads of random bytes, and counts on each being whole. */
#include <sys/random.h>
#include <sys/wait.h>

#include "zoo.h"

#define BYTES (1 << 18)

static unsigned char bytes[BYTES];
static int ends[2];

static unsigned char byte_at(size_t offset)
{
	return offset % BYTES % 251;
}

static int check_all_that_comes(void)
{
	static unsigned char piece[65536];
	size_t total = 0;

	close(ends[1]);
	for (ssize_t size; (size = read(ends[0], piece, sizeof(piece))) > 0; total += size)
		ZOO_CHECK(piece[0] == byte_at(total) &&
			  piece[size - 1] == byte_at(total + size - 1));
	return total % BYTES != 0;
}

static void transfer(void)
{
	static unsigned char noise[BYTES / 8];

	ZOO_CHECK(write(ends[1], bytes, BYTES) == BYTES);
	ZOO_CHECK(getrandom(noise, sizeof(noise), 0) == sizeof(noise));
	for (volatile int step = 0; step < 20000; step++)
		;
}

int main(void)
{
	int status;

	for (size_t offset = 0; offset < BYTES; offset++)
		bytes[offset] = byte_at(offset);
	ZOO_CHECK(pipe(ends) == 0);
	if (fork() == 0)
		return check_all_that_comes();
	close(ends[0]);
	zoo_run(transfer);
	close(ends[1]);
	ZOO_CHECK(wait(&status) > 0 && status == 0);
	return 0;
}
