/* Finds the kernel's signal frames by scanning a stack, for where unwinding cannot find them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "abi/types.h"

/* How far above the stack pointer to search for the frame of a running signal handler. */
#define SIGNAL_FRAME_REACH_BYTES (64 * 1024UL)
#define SIGNAL_FRAME_ANY_CODE ((struct span){ 0, ~0ULL })

/*
 * Whether `stack` contains the start of a signal frame whose interrupted pc lies in `code`. The
 * stack is read as far as it is mapped. A stale frame in uninitialised memory also matches.
 */
bool signal_frame_exists(pid_t tid, struct span stack, struct span code);
