/* Has live values in every register, below its stack pointer, in errno and in its signal mask. */
#include "registers.h"

#include <signal.h>

#include "zoo.h"

static void spin(void)
{
	sigset_t mask;

	errno = EDOM;
	ZOO_CHECK(registers_survive(1000000));
	ZOO_CHECK(errno == EDOM);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	ZOO_CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
}

int main(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return zoo_run(spin);
}
