/*
 * Recognises the allocators that never call a hooked function. Any other malloc may be a wrapper
 * that calls calloc, say, through another hook, so nested hooks are disabled while it runs. That
 * costs a little, and is skipped for the known allocators.
 */
#pragma once

#include <stdbool.h>

/* Finds the known allocators among the loaded files. Takes the dynamic loader's lock. */
void allocators_find(void);

bool allocators_include(const void *function);
