#include "counters/memory.h"

#include <stdlib.h>

void *counters_allocate(size_t size)
{
	return calloc(1, size);
}

void counters_free(void *block, size_t size)
{
	free(block);
}
