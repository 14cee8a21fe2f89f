/* While the main thread sleeps, another forks children, which need the loader's list of files. */
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>

#include "zoo.h"

static int on_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	return 7;
}

static void fork_and_wait(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(dl_iterate_phdr(on_module, NULL));
	ZOO_CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}

static void *run(void *unused)
{
	_exit(zoo_run(fork_and_wait));
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
	return 1;
}
