/* A library that burns 300 ms in a function called WORK, which has a frame of FRAME_BYTES. */
#include <time.h>

#ifndef WORK
#define WORK work
#define FRAME_BYTES 8
#endif

void plugin_main(void);

static __attribute__((noinline)) void WORK(void)
{
	volatile char memory[FRAME_BYTES] = { 0 };

	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * 3 / 10;)
		for (int round = 0; round < 100000; round++)
			memory[0]++;
}

void plugin_main(void)
{
	WORK();
	__asm__ volatile("");
}
