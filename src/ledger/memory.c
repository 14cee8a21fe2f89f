#include "ledger/memory.h"

#include <stdlib.h>

void *ledger_allocate(size_t size)
{
	return calloc(1, size);
}

void ledger_free(void *block, size_t size)
{
	free(block);
}
