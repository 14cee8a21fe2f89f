/* A library to preload, whose allocation functions are made of other ones, as debugging aids are.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *malloc(size_t size)
{
	void *block = calloc(1, size);

	return block ? memset(block, 0xab, size < 64 ? size : 64) : NULL;
}

/* This one only jumps, so no return address shows that the call is an inner one. */
void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = aligned_alloc(alignment, size);
	return *block ? 0 : ENOMEM;
}
