// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends a walked stack to user space: as a count if it is known, or else in the ring buffer. */
#pragma once

#include "walk/walk.h"

/*
 * Counts or sends the sample in `walk`, or counts it as dropped. The caller fills in its key,
 * except `key.stack`, which this sets to the stack id that other records can refer to.
 */
int emit_sample(struct walk *walk);

int emit_hash_kernel_stack(struct walk *walk);
