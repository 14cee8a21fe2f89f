/* Starts threads and children all the time, which allocate and end. */
#include <pthread.h>
#include <sys/wait.h>

#include "zoo.h"

static void *allocate(void *unused)
{
	for (int count = 0; count < 50; count++) {
		char *volatile block = calloc(1, 50000);

		ZOO_CHECK(block && !block[49999]);
		block[49999] = 1;
		free(block);
	}
	return NULL;
}

static void start_both(void)
{
	pthread_t thread;
	int status;

	ZOO_CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);

	pid_t child = fork();

	if (child == 0) {
		allocate(NULL);
		_exit(7);
	}
	ZOO_CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) &&
		  WEXITSTATUS(status) == 7);
	pthread_join(thread, NULL);
	usleep(2000);
}

int main(void)
{
	return zoo_run(start_both);
}
