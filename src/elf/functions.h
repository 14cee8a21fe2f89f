/* Where a file's functions start, going by .eh_frame. This works on stripped files too. */
#pragma once

#include "elf/binary.h"

struct functions;

/* Never NULL. The binary must outlive the result. */
struct functions *functions_load(const struct binary *binary);
void functions_free(struct functions *functions);

/*
 * The last start at or below `address`, or 0; and in `next`, if given, the first one above it, or
 * the highest address. The function may have ended before `address`.
 */
u64 functions_around(const struct functions *functions, u64 address, u64 *next);
