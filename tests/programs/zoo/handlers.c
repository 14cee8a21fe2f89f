/*
 * Nearly always in malloc, or in a long signal handler that has interrupted it.
 * Arguments: "threaded" once had a second thread; "alternate" handles signals on a small stack.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "zoo.h"

#define SLOTS 512

static unsigned char *blocks[SLOTS];

static void compute(long steps)
{
	for (volatile long step = 0; step < steps; step++)
		;
}

static void on_alarm(int number)
{
	compute(100000);
}

static void *nothing(void *unused)
{
	return NULL;
}

static void churn(void)
{
	static unsigned int seed = 1;

	for (int count = 0; count < 2000; count++) {
		int slot = rand_r(&seed) % SLOTS;

		ZOO_CHECK(!blocks[slot] || blocks[slot][1000] == (unsigned char)slot);
		free(blocks[slot]);
		blocks[slot] = malloc(1100 + rand_r(&seed) % 4096);
		blocks[slot][1000] = slot;
	}
	compute(2000);
}

int main(int count, char **arguments)
{
	static char stack[16384];
	const char *how = count > 1 ? arguments[1] : "";
	pthread_t thread;

	if (strcmp(how, "threaded") == 0) {
		pthread_create(&thread, NULL, nothing, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(how, "alternate") == 0) {
		sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	}
	sigaction(
		SIGALRM,
		&(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_ONSTACK | SA_RESTART },
		NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	return zoo_run(churn);
}
