/* Has an allocator of its own, which the C library's reallocarray() is meant to call. */
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES 8192

static alignas(16) char blocks[64][BLOCK_BYTES];

void *malloc(size_t size)
{
	static size_t used;

	return size <= BLOCK_BYTES && used < 64 ? blocks[used++] : NULL;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
	return block && size <= BLOCK_BYTES ? block : malloc(size);
}

void free(void *block)
{
}

int main(void)
{
	char *text = strdup("kept"), *longer = reallocarray(text, 10, 10);

	puts(longer ?: text);
	free(longer ?: text);
	return 0;
}
