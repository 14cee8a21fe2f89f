/*
 * Tells a signal that was sent to our whole process group from one sent to us alone. Nothing in the
 * signal says which, so a small child in the group keeps the ones that it gets.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* The signals must be blocked. Returns the descriptor to ask with; closing it ends the child. */
int witness_start(const sigset_t *signals);

/* Whether the group has had this signal since it was last asked about. Waits a moment for it. */
bool witness_saw_signal(int witness, int number);
