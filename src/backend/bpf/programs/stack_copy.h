// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Sends the stack of a deferred sample, so that the host can finish its walk.
 *
 * Thousands of events can come before the host has loaded the rules that the first one lacked. The
 * host therefore keeps the pages that each slot has sent, and gets only the blocks that differ.
 */
#pragma once

#include "walk/walk.h"

/*
 * A digest of all that the rest of the walk depends on, if the slot's last deferred sample had the
 * same; otherwise 0. It lets a burst of equal stacks be counted under one id.
 */
u64 stack_copy_find_repeat(struct walk *walk);

/* Returns false if the ring buffer had no room for all of it. */
int stack_copy_send(struct walk *walk);
