/*
 * After a line of input, makes many system calls from code that has not run before. With the
 * argument "changing", its stack differs at each.
 */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define STEADY_CALLS 100000
#define CHANGING_CALLS 2000
#define PADDING_BYTES 32768

static volatile long sink;

static FRAME void left(void)
{
	sink += syscall(SYS_getppid);
}

static FRAME void right(void)
{
	sink -= syscall(SYS_getppid);
}

static FRAME void steady(void)
{
	static volatile int calls;

	for (calls = 0; calls < STEADY_CALLS; calls++)
		left();
	for (calls = 0; calls < STEADY_CALLS; calls++)
		right();
	sink++;
}

static FRAME void changing(void)
{
	for (volatile int calls = 0; calls < CHANGING_CALLS; calls++) {
		left();
		right();
	}
}

int main(int count, char **arguments)
{
	volatile char padding[PADDING_BYTES];

	padding[0] = 0;
	puts("ready");
	fflush(stdout);
	getchar();
	if (count > 1 && strcmp(arguments[1], "changing") == 0)
		changing();
	else
		steady();
	puts("done");
	fflush(stdout);
	getchar();
	return padding[0];
}
