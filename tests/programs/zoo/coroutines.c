/* Runs nearly all the time on tiny stacks, which lie just above data that must not change. */
#include <ucontext.h>

#include "zoo.h"

#define COROUTINES 8

static struct {
	unsigned char data[65536], stack[768];
} coroutines[COROUTINES];
static ucontext_t scheduler, contexts[COROUTINES];

static void work(int index)
{
	for (;;) {
		for (volatile int step = 0; step < 2000000; step++)
			;
		swapcontext(&contexts[index], &scheduler);
	}
}

static void run_next(void)
{
	static int index;

	swapcontext(&scheduler, &contexts[index]);
	for (size_t at = 0; at < sizeof(coroutines[index].data); at += 8)
		ZOO_CHECK(coroutines[index].data[at] == 0x5a);
	index = (index + 1) % COROUTINES;
}

static void create(int index)
{
	memset(coroutines[index].data, 0x5a, sizeof(coroutines[index].data));
	getcontext(&contexts[index]);
	contexts[index].uc_stack =
		(stack_t){ coroutines[index].stack, 0, sizeof(coroutines[index].stack) };
	makecontext(&contexts[index], (void (*)(void))work, 1, index);
}

int main(void)
{
	for (int index = 0; index < COROUTINES; index++)
		create(index);
	return zoo_run(run_next);
}
