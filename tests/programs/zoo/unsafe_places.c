/*
 * Spends all its time in its own code, but with a frame further out that makes dlopen() unsafe. The
 * argument says which: a signal handler, one on an alternate stack, or a callback of the loader's.
 */
#include <link.h>
#include <signal.h>

#include "zoo.h"

static void compute(void)
{
	for (volatile int step = 0; step < 1000; step++)
		;
	usleep(5000);
}

static void on_signal(int number)
{
	_exit(zoo_run(compute));
}

static int on_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	_exit(zoo_run(compute));
}

int main(int count, char **arguments)
{
	static char stack[65536];

	ZOO_CHECK(count == 2);
	if (strcmp(arguments[1], "loader") == 0)
		dl_iterate_phdr(on_module, NULL);
	if (strcmp(arguments[1], "alternate") == 0)
		sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	return 1;
}
