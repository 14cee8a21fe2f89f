/* The start addresses of a file's functions, from .eh_frame, which survives stripping. */
#pragma once

#include "elf/binary.h"

struct functions;

/* Never NULL. The binary must outlive the result. */
struct functions *functions_load(const struct binary *binary);
void functions_free(struct functions *functions);

/*
 * Returns the last function start at or below `address`, or 0. `next`, unless NULL, gets the first
 * start above it, or ~0. The function may end before `address`.
 */
u64 functions_around(const struct functions *functions, u64 address, u64 *next);

/* Functions are numbered from 0, in the order of their addresses. */
size_t functions_count(const struct functions *functions);

/* The number of the last function that starts at or below `address`, or else the count. */
size_t functions_index(const struct functions *functions, u64 address);

/* A function's code, up to the next function or the end of its section. */
struct span functions_code(const struct functions *functions, size_t index);
