/*
 * usage: bindings HOW [LIBRARY]
 * Its imports are bound in an unusual way. It says that it is ready, allocates after each line that
 * it reads, and says whether the blocks came from where they should. Build it with -O0
 * -fno-builtin -fPIE -pie -Wl,-z,norelro.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define BLOCKS 100
#define PAGE_BYTES 4096UL

static void *(*take)(void), *(*real_malloc)(size_t size);
static void (*give_back)(void *block);
static int interposed_calls;

static void **malloc_slot(void)
{
	void **slot;

	__asm__("lea malloc@GOTPCREL(%%rip), %0" : "=r"(slot));
	return slot;
}

static void *interposed_malloc(size_t size)
{
	interposed_calls++;
	return real_malloc(size);
}

static void *take_here(void)
{
	return ((void *(*)(size_t)) * malloc_slot())(5000);
}

static bool is_in_a_file(const void *block)
{
	return dladdr(block, &(Dl_info){ 0 });
}

static void *load(const char *how, const char *path)
{
	if (strcmp(how, "dlmopen") == 0)
		return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
	return dlopen(path, (strstr(how, "lazy") ? RTLD_LAZY : RTLD_NOW) |
				    (strstr(how, "deep") ? RTLD_DEEPBIND : 0));
}

/* Its GOT lies in the same page as its dynamic section. */
static void protect_data(void *library)
{
	struct link_map *map;

	if (dlinfo(library, RTLD_DI_LINKMAP, &map) < 0 ||
	    mprotect((void *)((size_t)map->l_ld & -PAGE_BYTES), PAGE_BYTES, PROT_READ) < 0)
		abort();
}

int main(int count, char **arguments)
{
	void *library = count > 2 ? load(arguments[1], arguments[2]) : NULL;
	char line[16];

	take = library ? dlsym(library, "take") : (void *)take_here;
	give_back = library ? dlsym(library, "give_back") : (void *)free;
	if (library && strcmp(arguments[1], "read-only") == 0)
		protect_data(library);
	real_malloc = *malloc_slot();
	if (strcmp(arguments[1], "interposed") == 0)
		*malloc_slot() = interposed_malloc;

	void *first_binding = *malloc_slot();

	puts("ready");
	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		int pooled = 0;

		interposed_calls = 0;
		for (int turn = 0; turn < BLOCKS; turn++) {
			void *block = take();

			pooled += is_in_a_file(block);
			give_back(block);
		}
		printf("%d pooled, %d interposed, %s\n", pooled, interposed_calls,
		       *malloc_slot() == first_binding ? "unhooked" : "hooked");
	}
	return 0;
}
