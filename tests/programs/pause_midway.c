/*
 * Preloaded, this holds an interpreter in its start-up or shutdown: it says "ready", reads an empty
 * line, and allocates. That is at the call of strlen() that PAUSE_AT numbers, and at each
 * pthread_mutex_destroy() once the program has set PAUSE_AT_EXIT. With PAUSE_AT=0, it prints how
 * many calls of strlen() there were.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long calls, pause_at = -1;

__attribute__((constructor)) static void begin(void)
{
	const char *number = getenv("PAUSE_AT");

	if (number)
		pause_at = strtol(number, NULL, 10);
}

__attribute__((destructor)) static void end(void)
{
	if (!pause_at)
		printf("%ld\n", calls);
}

static void hold(void)
{
	char newline;

	if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &newline, 1) < 0)
		abort();
	free(malloc(32 << 20));
}

size_t strlen(const char *text)
{
	if (++calls == pause_at)
		hold();
	return (const char *)rawmemchr(text, 0) - text;
}

/* glibc's has nothing to release either. */
int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	if (getenv("PAUSE_AT_EXIT"))
		hold();
	return 0;
}
