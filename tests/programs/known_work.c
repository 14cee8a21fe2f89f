/*
 * Does a known amount of the work that its first argument names. Where the kernel keeps a count of
 * its own, it prints that as JSON at the end.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define BLOCK_BYTES 65536
#define BLOCKS 64
#define PAGE_BYTES 4096
#define BRIEF_THREADS 30
#define CALLS 2000

static volatile long sink;
static char block[BLOCK_BYTES] __attribute__((aligned(PAGE_BYTES)));

static double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void need(int condition)
{
	if (!condition) {
		perror("known_work");
		exit(EXIT_FAILURE);
	}
}

static FRAME void *compute(void *used)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.3)
		for (int step = 0; step < 10000; step++)
			sink += step;
	*(double *)used = seconds_on(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

static FRAME void *doze(void *unused)
{
	for (int nap = 0; nap < 10; nap++)
		usleep(30000);
	return NULL;
}

/* Gone long before any sample or interval. */
static FRAME void *brief(void *file)
{
	need(write(*(int *)file, block, 1000) == 1000);
	return NULL;
}

static void threads(const char *unused)
{
	int file = open("/dev/null", O_WRONLY), zeros = open("/dev/zero", O_RDONLY);
	pthread_t busy, idle, other;
	double used;

	for (int count = 0; count < BRIEF_THREADS; count++) {
		pthread_create(&other, NULL, brief, &file);
		pthread_join(other, NULL);
		need(read(zeros, block, 7777) == 7777);
	}
	pthread_create(&busy, NULL, compute, &used);
	pthread_create(&idle, NULL, doze, NULL);
	memset(mmap(NULL, 50 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 20 << 20);
	pthread_join(busy, NULL);
	pthread_join(idle, NULL);

	/* The kernel's counts do not have this read yet, nor the write after it. */
	char counts[512] = "";
	ssize_t size = read(open("/proc/self/io", O_RDONLY), counts, sizeof(counts) - 1);

	printf("{\"used\": %f, \"rchar\": %ld, \"wchar\": %ld}\n", used,
	       atol(strstr(counts, "rchar:") + 6) + size, atol(strstr(counts, "wchar:") + 6));
}

static void read_for_a_while(const char *path, int flags)
{
	int file = open(path, O_RDONLY | flags);

	need(file >= 0);
	for (double end = seconds_on(CLOCK_MONOTONIC) + 0.4; seconds_on(CLOCK_MONOTONIC) < end;)
		need(pread(file, block, BLOCK_BYTES, sink++ % BLOCKS * BLOCK_BYTES) == BLOCK_BYTES);
}

static void direct(const char *path)
{
	read_for_a_while(path, O_DIRECT);
}

static void cached(const char *path)
{
	read_for_a_while(path, 0);
}

FRAME void probed(long unused, long size);

FRAME void probed(long unused, long size)
{
	DTRACE_PROBE2(shop, order, unused, size);
	sink += size;
}

static FRAME void *call_many(void *unused)
{
	for (long count = 0; count < CALLS; count++) {
		probed(0, count % 2 ? 3 : 1000);
		sink += getppid();
	}
	return NULL;
}

/* Two threads, so that events come on both CPUs at once. */
static void calls(const char *unused)
{
	pthread_t other;

	pthread_create(&other, NULL, call_many, NULL);
	call_many(NULL);
	pthread_join(other, NULL);
}

static void forks(const char *unused)
{
	if (fork() == 0) {
		usleep(500000);
		call_many(NULL);
		_exit(EXIT_SUCCESS);
	}
	wait(NULL);
}

static FRAME void touch(char *pages, size_t count)
{
	for (size_t page = 0; page < count; page++)
		*(volatile char *)&pages[page * PAGE_BYTES] = 1;
}

static void faults(const char *unused)
{
	char *pages = mmap(NULL, (size_t)CALLS * PAGE_BYTES, PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, (size_t)CALLS * PAGE_BYTES, MADV_NOHUGEPAGE);
	touch(pages, CALLS);
	doze(NULL);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} works[] = { { "threads", threads }, { "direct", direct }, { "cached", cached },
		      { "calls", calls },     { "forks", forks },   { "faults", faults } };

	for (size_t index = 0; count > 1 && index < sizeof(works) / sizeof(*works); index++) {
		if (strcmp(arguments[1], works[index].name) == 0) {
			works[index].run(arguments[2]);
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
