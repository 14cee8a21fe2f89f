/*
 * The same as compiling.py, as a JIT. Each function gets a new address, and is unmapped once it has
 * run. Its name in the perf map ends with that of its caller.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define PAGE_BYTES 4096
#define FIRST_ADDRESS 0x100000000000UL
#define PADDING_BYTES 900
#define LINES_PER_FUNCTION 12
#define PAUSE_US 4000

/* push %rbp; mov %rsp,%rbp; mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xb9, 0x00, 0x00, 0x10,
				      0x00, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3 };
static volatile long sink;

static FRAME void even(void (*function)(void))
{
	function();
	sink++;
}

static FRAME void odd(void (*function)(void))
{
	function();
	sink--;
}

int main(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (!map)
		return EXIT_FAILURE;
	for (unsigned long number = 0; getchar() != EOF; number++) {
		void *page = mmap((void *)(FIRST_ADDRESS + 2 * number * PAGE_BYTES), PAGE_BYTES,
				  PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

		if (page == MAP_FAILED)
			return EXIT_FAILURE;
		memcpy(page, code, sizeof(code));
		for (size_t line = 0; line < LINES_PER_FUNCTION; line++)
			fprintf(map, "%lx %zx made_%0*lu_%s\n",
				(unsigned long)page + line * sizeof(code), sizeof(code),
				PADDING_BYTES, number, number % 2 ? "odd" : "even");
		fflush(map);
		(number % 2 ? odd : even)((void (*)(void))page);
		munmap(page, PAGE_BYTES);
		putchar('.');
		fflush(stdout);
		usleep(PAUSE_US);
	}
	return EXIT_SUCCESS;
}
