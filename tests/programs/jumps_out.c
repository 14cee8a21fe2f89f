/*
 * Recovers from a stack overflow as Ruby does, by a jump out of its signal handler. The deepest
 * call of the recursion is realloc() or munmap(), as the argument says. Then it allocates 200 MiB.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define STACK_BYTES (256 << 10)
#define PAGE_BYTES 4096

static sigjmp_buf recovery;
static void *block;

static void on_overflow(int number)
{
	siglongjmp(recovery, 1);
}

/* This changes nothing in the allocator, so it may be left at any point. */
static void resize(void)
{
	void *same = realloc(block, 64);

	if (!same)
		abort();
	block = same;
}

static void unmap(void)
{
	munmap((void *)PAGE_BYTES, PAGE_BYTES);
}

static void descend(void (*step)(void), int levels)
{
	step();
	if (levels)
		descend(step, levels - 1);
}

static void afterwards(void)
{
	for (int count = 0; count < 200; count++)
		free(malloc(1 << 20));
}

int main(int count, char **arguments)
{
	static char handler_stack[64 << 10];
	void (*volatile step)(void) = strcmp(arguments[1], "realloc") == 0 ? resize : unmap;

	puts("ready");
	fflush(stdout);
	getchar();
	setrlimit(RLIMIT_STACK, &(struct rlimit){ STACK_BYTES, STACK_BYTES });
	sigaltstack(&(stack_t){ handler_stack, 0, sizeof(handler_stack) }, NULL);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_overflow, .sa_flags = SA_ONSTACK },
		  NULL);
	if (!sigsetjmp(recovery, 1)) {
		descend(step, STACK_BYTES);
		return 1;
	}
	afterwards();
	return 0;
}
