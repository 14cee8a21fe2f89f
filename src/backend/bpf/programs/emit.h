// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Gets a walked stack to the host: as a count if it is known, through the ring buffer if not. */
#pragma once

#include "walk/walk.h"

/* Settles the sample in `walk`, whose key has all but its stack. Counts it if it is dropped. One
 * that only describes a stack leaves the id to refer to in its key. */
int emit_sample(struct walk *walk);

int emit_hash_kernel_stack(struct walk *walk);
