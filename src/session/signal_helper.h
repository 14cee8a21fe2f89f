/*
 * Tells a signal that was sent to our whole process group from one sent to us alone. Nothing in the
 * signal says which, so a small child in the group keeps the ones that it gets.
 */
#pragma once

#include <stdbool.h>

/* Block the signals first. Returns the descriptor to ask with; closing it ends the child. */
int signal_helper_start(void);

/* Whether the group has had this signal since it was last asked about. Waits a moment for it. */
bool signal_helper_saw_signal(int signal_helper, int number);
