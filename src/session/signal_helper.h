/*
 * Distinguishes a signal sent to our whole process group from one sent to transect alone. siginfo
 * does not say which it was, so a helper process in the group keeps its own signals pending.
 */
#pragma once

#include <stdbool.h>

/* Block the signals first. Returns a socket to the helper, or -1. Closing it ends the helper. */
int signal_helper_start(void);

/* Whether the helper received this signal since the last query. Waits briefly for it. */
bool signal_helper_saw_signal(int signal_helper, int number);
