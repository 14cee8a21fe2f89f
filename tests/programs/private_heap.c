/*
 * A library that allocates. With POOL it has a malloc of its own, whose free aborts on any block
 * that is not from there. With USER it has the functions that call malloc.
 */
#include <stdlib.h>

#ifdef POOL
static char pool[1 << 16];

void *malloc(size_t size)
{
	return size <= sizeof(pool) ? pool : NULL;
}

void free(void *block)
{
	if (block && block != pool)
		abort();
}
#endif

#ifdef USER
void *take(void);
void give_back(void *block);

void *take(void)
{
	void *volatile block = malloc(5000);

	return block;
}

void give_back(void *block)
{
	free(block);
}
#endif
