/*
 * Two SCHED_FIFO threads share a CPU, and allocate. The higher one keeps waking while the lower is
 * in the middle of an allocation. RLIMIT_RTTIME kills the program if either never sleeps.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define WAKE_UPS 3000
#define RUN_MAX_US 300000

static volatile bool is_done;

static void allocate(int times)
{
	while (times--) {
		void *volatile block = malloc(100000);

		free(block);
	}
}

static void take_priority(int priority)
{
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ priority })) {
		puts("no real-time scheduling");
		exit(0);
	}
}

static void *work(void *unused)
{
	take_priority(1);
	while (!is_done) {
		allocate(100);
		usleep(500);
	}
	return NULL;
}

int main(void)
{
	cpu_set_t cpus = { 0 };
	pthread_t worker;

	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	setrlimit(RLIMIT_RTTIME, &(struct rlimit){ RUN_MAX_US, RUN_MAX_US });
	take_priority(2);
	pthread_create(&worker, NULL, work, NULL);
	for (int turn = 0; turn < WAKE_UPS; turn++) {
		usleep(100);
		allocate(2);
	}
	is_done = true;
	pthread_join(worker, NULL);
	puts("done");
	return 0;
}
