/*
 * Builds the stack that its argument names, says "ready", and spins at the top of it until it is
 * killed. Every function does something after its call, so that none becomes a jump.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline, used))

typedef void step(void);

static volatile unsigned long counter;
static volatile int forever = 1;
static volatile size_t variable_size = 1000;
static char **arguments;

static void say_ready(void)
{
	if (write(STDOUT_FILENO, "ready\n", 6) < 0)
		exit(EXIT_FAILURE);
}

FRAME void spin(void)
{
	say_ready();
	while (forever)
		counter++;
}

FRAME void keep(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME void inner(void)
{
	spin();
	counter++;
}

FRAME void plain(void)
{
	inner();
	counter++;
}

FRAME void with_alloca(void)
{
	char *memory = alloca(variable_size);

	keep(memory);
	inner();
	keep(memory);
}

/* Both at once make gcc keep the old stack pointer in memory. */
FRAME void realigned(void)
{
	char aligned[256] __attribute__((aligned(128)));
	char *memory = alloca(variable_size);

	keep(aligned);
	keep(memory);
	with_alloca();
	keep(aligned);
}

FRAME void large(void)
{
	char memory[200 * 1024];

	keep(memory);
	inner();
	keep(memory);
}

FRAME void huge(void)
{
	char memory[3 * 1024 * 1024];

	keep(memory);
	large();
	keep(memory);
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	for (;;)
		inner();
}

/* Its return address is the first byte after it. */
FRAME void ends_with_call(void)
{
	counter++;
	never_returns();
}

FRAME int compare(const void *one, const void *other)
{
	inner();
	return (int)counter;
}

FRAME void callback(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare);
	counter++;
}

FRAME void handler(int number)
{
	with_alloca();
	counter++;
}

FRAME void interrupted(int flags)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	ualarm(1000, 0);
	while (forever)
		counter++;
}

FRAME void in_signal(void)
{
	interrupted(0);
	counter++;
}

FRAME void on_signal_stack(void)
{
	static char memory[64 * 1024];

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	interrupted(SA_ONSTACK);
	counter++;
}

FRAME void *thread_main(void *unused)
{
	realigned();
	return NULL;
}

FRAME void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FRAME void recurse(long depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	counter++;
}

FRAME void deep(void)
{
	recurse(strtol(arguments[2], NULL, 10));
	counter++;
}

/* The shapes below keep moving, so they are checked by their statistics. */

FRAME void clocks(void)
{
	struct timespec now;

	say_ready();
	while (forever)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Under another name, so that the compiler does not know it and must call it. */
long labs_through_plt(long number) __asm__("labs");

FRAME void stubs(void)
{
	say_ready();
	while (forever)
		counter += (unsigned long)labs_through_plt(1);
}

/* A timer seldom lands on a stub's one jump, so this stub is made to jump to itself. */
FRAME void in_stub(void)
{
	unsigned char *stub;
	int distance;

	__asm__("lea labs@PLT(%%rip), %0" : "=r"(stub));

	unsigned char *jump = memmem(stub, 16, "\xff\x25", 2);

	memcpy(&distance, jump + 2, sizeof(distance));
	*(void *volatile *)(jump + 6 + distance) = stub;
	say_ready();
	counter += (unsigned long)labs_through_plt(1);
}

FRAME void system_calls(void)
{
	say_ready();
	while (forever)
		counter += getppid();
}

FRAME void *brief_thread(void *unused)
{
	for (int round = 0; round < 500000; round++)
		counter++;
	return NULL;
}

FRAME void brief_threads(void)
{
	pthread_t thread;

	say_ready();
	while (forever) {
		pthread_create(&thread, NULL, brief_thread, NULL);
		pthread_join(thread, NULL);
	}
}

#ifndef STATIC
/* Runs each library named in turn, at the same address, and exits. */
FRAME void plugins(void)
{
	for (char **path = arguments + 2; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);

		((step *)dlsym(library, "plugin_main"))();
		dlclose(library);
	}
}
#endif

int main(int count, char **argument_list)
{
	static const struct {
		const char *name;
		step *run;
	} shapes[] = {
		{ "plain", plain },
		{ "with_alloca", with_alloca },
		{ "realigned", realigned },
		{ "large", large },
		{ "huge", huge },
		{ "ends_with_call", ends_with_call },
		{ "callback", callback },
		{ "in_signal", in_signal },
		{ "on_signal_stack", on_signal_stack },
		{ "in_thread", in_thread },
		{ "deep", deep },
		{ "clocks", clocks },
		{ "stubs", stubs },
		{ "in_stub", in_stub },
		{ "system_calls", system_calls },
		{ "brief_threads", brief_threads },
#ifndef STATIC
		{ "plugins", plugins },
#endif
	};

	arguments = argument_list;
	for (size_t index = 0; count > 1 && index < sizeof(shapes) / sizeof(*shapes); index++) {
		if (strcmp(arguments[1], shapes[index].name) == 0) {
			shapes[index].run();
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
