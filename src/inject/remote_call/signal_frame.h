/* Finds the kernel's signal frames on a stack by their contents, where unwinding cannot. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "abi/types.h"

/* How far above a stack pointer the frame of a handler that is running is looked for. */
#define SIGNAL_FRAME_REACH_BYTES (64 * 1024UL)
#define SIGNAL_FRAME_ANY_CODE ((struct span){ 0, ~0ULL })

/*
 * Whether a frame that interrupted `code` starts in `stack`, which is read as far as it is mapped.
 * What an earlier signal has left in uninitialised memory counts too.
 */
bool signal_frame_exists(pid_t tid, struct span stack, struct span code);
