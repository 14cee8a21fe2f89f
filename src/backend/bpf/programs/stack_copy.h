// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Sends a copy of a deferred sample's stack, so that user space can finish the walk.
 *
 * Thousands of events can arrive before the missing unwind rows are loaded. So user space mirrors
 * the pages that each slot has sent, and is sent only the blocks that differ.
 */
#pragma once

#include "walk/walk.h"

/*
 * Hashes all that the rest of the walk depends on. Returns the hash if the slot's last deferred
 * sample had the same one, or else 0. This lets a burst of equal stacks be counted under one id.
 */
u64 stack_copy_find_repeat(struct walk *walk);

/* Returns false if the ring buffer had no room for all of it. */
int stack_copy_send(struct walk *walk);
