/*
 * A malloc may be a wrapper that calls calloc, say, through another hook. So the inner hooks are
 * switched off while it runs. That costs a little, and is skipped for the allocators that are known
 * never to call a hook.
 */
#pragma once

#include <stdbool.h>

/* Looks for them among the loaded files. It takes the loader's lock. */
void allocators_find(void);

bool allocators_include(const void *function);
